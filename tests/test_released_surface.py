"""Programs written against a release keep working. Never change the files in `stored`: add new ones."""

import ast
import json
from pathlib import Path

import pytest

from tests.test_surface import surface

TESTS = Path(__file__).parent
RELEASES = pytest.mark.parametrize("release", sorted(TESTS.glob("stored/release-*")), ids=lambda at: at.name)


def parameters(line):
    """Each parameter's default by name, and the names that may be given by position."""
    found = ast.parse(f"def f{line[line.index('(') :]}: ...").body[0].args
    positional = [one.arg for one in found.args]
    defaults = [None] * (len(positional) - len(found.defaults)) + found.defaults + found.kw_defaults
    names = positional + [one.arg for one in found.kwonlyargs]
    return {name: one and ast.unparse(one) for name, one in zip(names, defaults, strict=True)}, positional


@RELEASES
def test_every_released_flag_name_and_call_is_still_taken(release):
    today = {line.partition("(")[0]: line for line in surface()}
    for line in (release / "surface.txt").read_text().splitlines():
        now = today[line.partition("(")[0]]
        if "(" in line:
            (defaults, positional), (new_defaults, new_positional) = parameters(line), parameters(now)
            assert new_positional[: len(positional)] == positional, line
            assert defaults.keys() <= new_defaults.keys(), line
            for name, default in new_defaults.items():
                assert default == defaults[name] if defaults.get(name) else name in defaults or default, line


class Document:
    def __init__(self, path):
        self.content = json.loads(path.read_text())

    def forms(self, schema):
        """The alternatives of a schema, by their type."""
        if "$ref" in schema:
            return self.forms(self.content["components"]["schemas"][schema["$ref"].rpartition("/")[2]])
        if "anyOf" in schema:
            return {kind: form for one in schema["anyOf"] for kind, form in self.forms(one).items()}
        return {schema.get("type"): schema}


def breaks(old, new, was, now, place, *, sent):
    """What was `sent` must still be taken, and what was read must still be given."""
    was, now = old.forms(was), new.forms(now)
    if None in was or None in now:
        return
    for kind in was.keys() - now.keys() if sent else now.keys() - was.keys():
        yield f"{place}: {kind}"
    for kind in was.keys() & now.keys():
        before, after = was[kind], now[kind]
        required = set(before.get("required", ())), set(after.get("required", ()))
        yield from (
            f"{place}.{name}" for name in (required[1] - required[0] if sent else required[0] - required[1])
        )
        if sent and "enum" in after:
            yield from (f"{place}: {word}" for word in set(before["enum"]) - set(after["enum"]))
        for name, part in before.get("properties", {}).items():
            if name in after["properties"]:
                yield from breaks(old, new, part, after["properties"][name], f"{place}.{name}", sent=sent)
            else:
                yield f"{place}.{name} is gone"
        for inner in ("items", "additionalProperties"):
            if isinstance(before.get(inner), dict):
                yield from breaks(old, new, before[inner], after[inner], f"{place}[]", sent=sent)


def schemas(operation):
    """By place: the schema, and whether the caller sends it."""
    found = {one["name"]: (one["schema"], True) for one in operation.get("parameters", ())}
    for status, message in {"body": operation.get("requestBody", {}), **operation["responses"]}.items():
        for kind, content in message.get("content", {}).items():
            found[f"{status} {kind}"] = content.get("schema", {}), status == "body"
    return found


@RELEASES
def test_every_released_route_takes_and_gives_what_it_did(release):
    old, new, found = Document(release / "openapi.json"), Document(TESTS / "service/openapi.json"), []
    for path, methods in old.content["paths"].items():
        for method, operation in methods.items():
            today = new.content["paths"][path][method]
            assert today["operationId"] == operation["operationId"]
            for place, (schema, sent) in schemas(operation).items():
                found += breaks(old, new, schema, schemas(today)[place][0], f"{path} {place}", sent=sent)
    assert found == []
