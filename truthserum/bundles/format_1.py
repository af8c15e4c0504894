"""Reading a manifest of format 1, which is never rewritten on disk."""

from typing import Any

from truthserum.rules import FORMAT_1_RULES


def upgraded(manifest: dict[str, Any]) -> dict[str, Any]:
    """The same manifest in format 2. What format 1 lacks has a default that means what it did then."""
    graphs, verdict, classes = manifest["graphs"], manifest["verdict"], manifest["schema"]["classes"]
    return manifest | {
        "graphs": graphs | {"rules": {"dmts": graphs["switch"]} if graphs["switch"] else {}},
        "verdict": verdict and verdict | {"rules": dict(zip(FORMAT_1_RULES, verdict["rules"], strict=True))},
        "figures": manifest["figures"] and _figures(manifest["figures"]),
        "probes": [probe | {"evidence": _evidence(probe, classes)} for probe in manifest["probes"]],
    }


def _figures(figures: dict[str, Any]) -> dict[str, Any]:
    """The objective was always accuracy."""

    def scored(scores: dict[str, Any] | None) -> dict[str, Any] | None:
        return scores and scores | {"score": scores["accuracy"]}

    confusion = figures["confusion"]
    _, commonest = max(zip(map(sum, confusion["counts"]), confusion["classes"], strict=False))
    return figures | {
        "constant": {"label": commonest, "score": figures["commonest_class"]["value"]},
        "rules": {name: scored(rule) for name, rule in figures["rules"].items()},
        "proposals": {name: scored(rule) for name, rule in figures["proposals"].items()},
        "voters": [voter | {"scores": scored(voter["scores"])} for voter in figures["voters"]],
    }


def _evidence(probe: dict[str, Any], classes: list[str]) -> dict[str, list[float]]:
    """The surprise follows from the stored prior. The switch is checked through the probabilities."""
    cast = [vote for vote in probe["votes"] if vote is not None]
    posterior = [cast.count(label) / len(cast) if cast else 1 / len(classes) for label in classes]
    return {
        "surprisingly_popular": [got - prior for got, prior in zip(posterior, probe["prior"], strict=True)]
    }
