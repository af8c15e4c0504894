"""`report.html`: one file that needs no script and no network."""

import math
from collections.abc import Mapping
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from truthserum.bundles.manifest import Manifest
from truthserum.measures.figures import SIGNIFICANCE
from truthserum.parsing import counted
from truthserum.rules import RULE_TITLES
from truthserum_training.evaluation import wording
from truthserum_training.evaluation.cascade import cascade_sentences, measure_of, price_in_words
from truthserum_training.report.cascade import PriceAxes
from truthserum_training.report.jury import jury_lines, vote_weights
from truthserum_training.report.pseudo_labels import trial_sentence


def _axis_top(largest: float) -> float:
    """The least number, no smaller than `largest`, whose fifths are round."""
    unit = 10.0 ** math.floor(math.log10(largest))
    return next(unit * factor for factor in (1, 1.5, 2, 2.5, 3, 4, 5, 10) if unit * factor >= largest)


_TEMPLATES = Environment(
    loader=PackageLoader(__name__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(counted=counted, thousands="{:,}".format)
_TEMPLATES.globals.update(
    axis_top=_axis_top,
    best_voter_share=wording.best_voter_share,
    cascade_sentences=cascade_sentences,
    decimal="{:.3f}".format,
    headline=wording.headline,
    jury_lines=jury_lines,
    measure_of=measure_of,
    most_listed=wording.MOST_VOTERS_LISTED,
    p_value=wording.p_value,
    percent=wording.percent,
    price_axes=PriceAxes.of,
    price_in_words=price_in_words,
    ranked_voters=wording.ranked_voters,
    rare_class_hint=wording.rare_class_hint,
    referral_sentence=wording.referral_sentence,
    significance=SIGNIFICANCE,
    subsets=wording.subsets,
    titles=RULE_TITLES,
    trade_off_sentence=wording.trade_off_sentence,
    trial_sentence=trial_sentence,
    vote_weights=vote_weights,
)


def render(
    name: str,
    manifest: Manifest,
    version: int | None = None,
    *,
    importance: Mapping[str, float] | None = None,
) -> str:
    """The report of the model called `name`. `importance` is what `column_importance` gives."""
    return _TEMPLATES.get_template("report.html").render(
        name=name if version is None else f"{name}:{version}",
        manifest=manifest,
        figures=manifest.figures,
        importance=importance,
        column_groups=manifest.table_schema.names_by_use(),
        style=(files(__name__) / "templates" / "report.css").read_text(),
    )
