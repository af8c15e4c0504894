"""A jury file: which language models vote, where they are, what they are asked and what they cost."""

import hashlib
import json
import os
import tomllib
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

import httpx
from pydantic import ConfigDict, Field, JsonValue, ValidationError, field_validator, model_validator

from truthserum.asking.prompts import fields_of
from truthserum.errors import InputError
from truthserum.frozen import FrozenModel
from truthserum.limits import MAX_CLASSES
from truthserum.parsing import listed, shown
from truthserum.parsing.companions import COMPANIONS
from truthserum.parsing.words import BLANKS, key_of, name_key, spelling_of

DEFAULT_CONCURRENCY = 8


class _Section(FrozenModel):
    model_config = ConfigDict(extra="forbid")


class Price(_Section):
    """In dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)

    def of(self, input_tokens: float, output_tokens: float) -> float:
        return round((input_tokens * self.input + output_tokens * self.output) / 1e6, 12)


class VoterSettings(_Section):
    url: str
    model: str = Field(min_length=1)
    price: Price | None = None
    key_env: str | None = None
    concurrency: Annotated[int, Field(ge=1, le=10_000)] | None = None
    timeout: Annotated[float, Field(gt=0)] | None = None  # seconds for one reply
    prompt: str | None = None
    options: dict[str, JsonValue] = {}

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        try:
            parts = httpx.URL(url)
        except httpx.InvalidURL:
            parts = httpx.URL()
        if parts.scheme not in ("http", "https") or not parts.host or (parts.port or 0) > 65535:
            raise ValueError("must be an address such as http://127.0.0.1:8080/v1")
        if parts.userinfo:
            raise ValueError("must hold no password: name a variable that holds the key with key_env")
        return url

    @field_validator("options")
    @classmethod
    def _check_options(cls, options: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if taken := [name for name in ("model", "messages", "stream") if options.get(name)]:
            raise ValueError(f"cannot set {listed(taken)}")
        return options

    @property
    def endpoint(self) -> httpx.URL:
        url = httpx.URL(self.url)
        return url.copy_with(
            path=url.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        )


class JuryFile(_Section):
    labels: list[str] = Field(min_length=2, max_length=MAX_CLASSES)
    prompt: str | None = None
    beliefs: bool = False
    voters: dict[str, VoterSettings] = Field(min_length=1)

    @classmethod
    def read(cls, path: Path) -> Self:
        """No message quotes a value of the file, since that may be a key in the wrong place."""
        try:
            return cls.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"The jury file {path} is not TOML in UTF-8: {error}.") from None
        except ValidationError as error:
            faults = "; ".join(map(_in_words, error.errors()[:5]))
            raise InputError(f"The jury file {path} cannot be used: {faults}.") from None

    @field_validator("labels", mode="before")
    @classmethod
    def _as_text(cls, labels: Any) -> Any:
        """Grades are often written with no quotes."""
        return list(map(spelling_of, labels)) if isinstance(labels, list) else labels

    @field_validator("labels")
    @classmethod
    def _check_labels(cls, labels: list[str]) -> list[str]:
        if len(set(labels)) < len(labels):
            raise ValueError("must differ from one another")
        if blank := [label for label in labels if key_of(label) in BLANKS]:
            raise ValueError(f"cannot hold {shown(blank[0])}, which a table reads as a blank")
        return labels

    @model_validator(mode="after")
    def _check_voters(self) -> Self:
        columns = set(map(name_key, self.fields))
        for name in self.voters:
            if not fields_of(self.template(name)):
                raise ValueError(f"{shown(name)} needs a prompt that names a column, as in {{question}}")
            is_companion = name.endswith(tuple(f":{companion}" for companion in COMPANIONS))
            if not name or name != spelling_of(name) or is_companion or name_key(name) in columns:
                raise ValueError(f"the voter {shown(name)} needs a name that no other column could have")
            columns.add(name_key(name))
        return self

    @cached_property
    def fields(self) -> list[str]:
        """The columns that the prompts name."""
        return list(dict.fromkeys(field for name in self.voters for field in fields_of(self.template(name))))

    @property
    def rows_at_once(self) -> int:
        """Enough to keep the voter with the highest limit busy."""
        return max(voter.concurrency or DEFAULT_CONCURRENCY for voter in self.voters.values())

    def template(self, voter: str) -> str:
        return self.voters[voter].prompt or self.prompt or ""

    def prompt_hash(self, voter: str) -> str:
        """Of all that the voter is told, apart from the item."""
        told = [self.template(voter).strip(), sorted(self.labels), self.beliefs]
        return hashlib.sha256(json.dumps(told).encode()).hexdigest()

    def key(self, voter: str) -> str | None:
        if (variable := self.voters[voter].key_env) is None:
            return None
        key = os.environ.get(variable, "").strip()
        if key and key.isascii() and key.isprintable():
            return key
        # Anything but the usual form of a variable's name may be the key itself.
        named = variable if variable.isidentifier() and variable.isupper() else "that its key_env names"
        raise InputError(f"The voter {shown(voter)} needs a key in the environment variable {named}.")


def _in_words(fault: Mapping[str, Any]) -> str:
    place = ".".join(map(str, fault["loc"]))
    if fault["type"] == "missing":
        return f"{place} is missing"
    if fault["type"] == "extra_forbidden":
        is_voter = isinstance(fault["input"], dict) and "url" in fault["input"]
        hint = ' (write a name that has a full stop in quotes, as in [voters."gpt-4.1"])'
        return f"{place} is no setting{hint if is_voter else ''}"
    if fault["type"] == "value_error":
        return f"{place} {fault['ctx']['error']}".strip()
    return f"{place}: {fault['msg']}"
