"""From answers to the rows of `decisions`, and their entries for the log."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import repeat, starmap
from typing import Any, NamedTuple

import orjson

from truthserum.decisions.json_rows import json_rows
from truthserum.decisions.record import Answers
from truthserum.decisions.reply import Replies
from truthserum.encoding.rows import RowWarning
from truthserum.rules import POLICIES, RULES, Overturner, Policy, Rule
from truthserum_service.audit.hash_log.log import entry_of, salts
from truthserum_service.audit.ids import day_of
from truthserum_service.audit.packing import Packer, join_record
from truthserum_service.audit.sources import Source
from truthserum_service.audit.store import tables


@dataclass(frozen=True)
class IdempotencyKey:
    """An idempotency key and the request that it came with, both as hashes."""

    key: str
    request_hash: str

    @classmethod
    def of(cls, key_name: str | None, idempotency_key: str, request: object) -> "IdempotencyKey":
        """Each API key has idempotency keys of its own. Spacing and the order of JSON keys do not count."""
        return cls(
            sha256(orjson.dumps([key_name, idempotency_key])).hexdigest(),
            sha256(orjson.dumps(request, option=orjson.OPT_SORT_KEYS)).hexdigest(),
        )


class Packed(NamedTuple):
    """A decision, ready to be recorded for whoever asked."""

    id: str
    reply: bytes
    label: str
    referred: int
    overturned_by: Sequence[Overturner]
    warnings: Sequence[RowWarning]
    columns: tuple[Any, ...]  # those of `decisions` from `day` on


def pack_answers(
    packer: Packer, inputs: Sequence[Mapping[str, Any]], answers: Answers, extras: Sequence[object]
) -> Iterator[Packed]:
    """`extras` has for each row None, or whatever else is to be recorded with it as JSON."""
    replies, own_salts = answers.replies, salts(len(inputs))
    ids, confidence, texts = replies["id"], replies["confidence"], json_rows(replies)
    referred = replies["referred"].astype(int).tolist()
    records = list(starmap(join_record, zip(inputs, texts, extras, answers.evidence, strict=True)))
    columns = zip(
        map(day_of, ids),
        map(draw_of, own_salts),
        replies["ref"],
        replies["label"],
        repeat(None) if confidence is None else confidence.tolist(),
        referred,
        *zip(*disagreements(replies), strict=True),
        map(len, records),
        own_salts,
        repeat(packer.key),
        packer.pack(records),
        strict=False,
    )
    counted = replies["label"], referred, replies["overturned_by"], replies["warnings"]
    return map(Packed._make, zip(ids, texts, *counted, columns, strict=True))


class Entry:
    """One request's decisions, which are recorded all or none."""

    def __init__(
        self,
        source: Source,
        packer: Packer,
        decisions: Sequence[Packed],
        key_name: str | None = None,
        idempotency: IdempotencyKey | None = None,
    ) -> None:
        self.source, self.packer, self.decisions, self.idempotency = source, packer, decisions, idempotency
        request = decisions[0].id if idempotency else None
        self.rows = [(None, one.id, source.key, key_name, request, *one.columns) for one in decisions]
        self.logged = [entry_of(tables.decisions, row) for row in self.rows]

    @property
    def ids(self) -> list[str]:
        return [one.id for one in self.decisions]


def draw_of(salt: str) -> int:
    return int(salt[:4], 16) % tables.DRAWS


def disagreements(replies: Replies) -> Iterator[tuple[str | None, str | None, str | None]]:
    """Each row's `dissent`, `overturned_by` and `proposed_by`."""
    policies = tuple([policy for policy in POLICIES if replies[policy]])
    labels = [replies[policy]["label"] for policy in policies]
    proposals = [replies[rule]["proposed"] for rule in policies if rule in RULES]
    known: dict[tuple[str, ...], tuple[str | None, str | None, str | None]] = {}
    for row in zip(replies["label"], *labels, *proposals, strict=True):
        # Rows fall into few cases.
        if row not in known:
            by_policy = dict(zip(policies, row[1:], strict=False))
            by_rule = dict(zip(filter(RULES.__contains__, policies), row[1 + len(policies) :], strict=True))
            known[row] = disagreement(row[0], by_policy, by_rule)
        yield known[row]


def disagreement(
    served: str, labels: Mapping[Policy, str], proposals: Mapping[Rule, str]
) -> tuple[str | None, str | None, str | None]:
    dissent = {policy: label for policy, label in labels.items() if label != served}
    return (
        orjson.dumps(dissent).decode() if dissent else None,
        listed([policy for policy, label in labels.items() if label != labels["majority"]]),
        listed([rule for rule, label in proposals.items() if label != labels["majority"]]),
    )


def listed(names: Sequence[str]) -> str | None:
    """With a comma at each end too, so that a search for one name cannot find a part of another."""
    return f",{','.join(names)}," if names else None
