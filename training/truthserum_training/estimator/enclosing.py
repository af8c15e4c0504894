"""The steps that an enclosing Pipeline puts its rows through before they reach the estimator."""

import traceback

from sklearn.pipeline import Pipeline


def earlier_steps() -> list[str]:
    """Their names, during `fit`. A step is told nothing of its pipeline, so the callers are searched."""
    callers = {id(own := frame.f_locals.get("self")): own for frame, _ in traceback.walk_stack(None)}
    return [
        name
        for pipeline in reversed(callers.values())
        if isinstance(pipeline, Pipeline)
        for name, step in pipeline.steps[:-1]
        if hasattr(step, "transform")
    ]
