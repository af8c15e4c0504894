"""Reading the records of formats 1 and 2, whose body is three lines of JSON: input, reply and evidence.

Their template is not stored, since it follows from the source. No other reads them, so it may never change.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import orjson

from truthserum.decisions.batch import Decisions
from truthserum.decisions.record import RecordedEvidence
from truthserum.rules import FORMAT_1_RULES
from truthserum.rules.guard import Guard
from truthserum_service.audit.packing import Packer
from truthserum_service.audit.sources import Source

_COMMON = (
    b'{"id":"","ref":null,"label":"","confidence":0.9,"decided_by":"verdict","overturned":false,'
    b'"overturned_by":[],"verdict":{"label":"","probabilities":{"":0.0}},"majority":{"label":"","tie":false},'
    b'"surprisingly_popular":{"label":"","proposed":"","prior":{"":0.0},"posterior":{"":0.0},"surprise":0.0},'
    b'"dmts":{"label":"","proposed":"","p_majority_wrong":0.0},"ucm":{"label":"","proposed":"","scores":{'
    b'"warnings":[],"referred":false,"reasons":null}\n'
    b'VOTERS,"votes":[,"probabilities":[[0.0,1.0],[1.0,0.0]],"beliefs":[0.9,"guards":{'
    b'"surprisingly_popular":{"largest_margin":-1.0,"smallest_strength":0.0},"dmts":{"largest_margin":-1.0,'
    b'"smallest_strength":0.0},"ucm":{"largest_margin":-1.0,"smallest_strength":0.0}},"margins":[0.0,0.0,0.0],'
    b'"strengths":[0.0,0.0,0.0],"account":{"against":"","voters":[0.0],"rules":{"surprisingly_popular":0.0,'
    b'"dmts":0.0,"ucm":0.0},"bias":0.0,"costs":0.0},"neighbour_distances":[,"neighbour_labels":['
)

_FINDINGS = ("beliefs", "neighbour_distances", "neighbour_labels")


@lru_cache(maxsize=64)
def packer_of(source: Source) -> Packer:
    columns, classes, voters = list[str](), list[str](), list[str]()
    if source.training is not None:
        schema = source.trained.table_schema
        columns, classes, voters = list(schema.names), list(schema.classes), source.trained.voters
    row, shares = (orjson.dumps(dict.fromkeys(names, 0.0)) for names in (columns, classes))
    common = _COMMON.replace(b"VOTERS", orjson.dumps({"voters": voters})[:-1])
    return Packer((row + shares + common).decode())


def read_evidence(reply: bytes, text: bytes) -> RecordedEvidence:
    stored = orjson.loads(text)
    evidence = RecordedEvidence(
        classes=list(orjson.loads(reply)["surprisingly_popular"]["posterior"]),
        voters=stored["voters"],
        guards={rule: Guard(**limits) for rule, limits in stored["guards"].items()},
        votes=stored["votes"],
        probabilities=stored.get("probabilities"),
        margins=stored["margins"],
        strengths=stored["strengths"],
        refer_below=1.0,  # these formats referred a decision for its confidence alone
        findings={name: stored[name] for name in _FINDINGS if stored[name] is not None},
    )
    if account := stored.get("account"):
        evidence.against, evidence.weighed_rules = account["against"], list(account["rules"])
        evidence.contributions = [*account["voters"], *account["rules"].values(), account["bias"]]
        evidence.of_costs = account["costs"]
    elif stored.get("contributions"):
        # Format 1.
        evidence.against, evidence.weighed_rules = stored["against"], list(FORMAT_1_RULES)
        evidence.contributions = stored["contributions"]
    return evidence


def as_recorded(decisions: Decisions) -> Decisions:
    """The same labels as these formats gave them: always with a confidence, which alone could refer one."""
    return replace(
        decisions,
        verdict=decisions.verdict and replace(decisions.verdict, calibrated=True),
        always_referred=np.zeros(len(decisions), dtype=bool),
        refer_alone_below=0.0,
    )
