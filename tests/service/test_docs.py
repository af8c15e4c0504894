import json
import re
import shlex
from pathlib import Path

from truthserum.errors import TruthSerumError
from truthserum_service import errors

PAGE = (Path(__file__).parents[2] / "docs" / "http.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def shape(part):
    return {name: shape(inner) for name, inner in part.items()} if isinstance(part, dict) else None


def test_the_request_on_the_http_page_gets_a_reply_with_the_fields_shown(api):
    reply = api.post("/predict", content=shlex.split(blocks("sh")[0])[-1]).raise_for_status().json()
    shown = json.loads(blocks("json")[0])
    assert shape(reply) == shape(shown)
    assert shape(reply["decisions"][0]) == shape(shown["decisions"][0])


def test_the_table_of_errors_has_each_error_under_its_status():
    rows = re.findall(r"^\| ([\d, ]+) \| (.+?) \|", PAGE, re.MULTILINE)
    for error in vars(errors).values():
        if isinstance(error, type) and issubclass(error, TruthSerumError) and error is not TruthSerumError:
            assert any(str(error.status) in row[0] and f"`{error.code}`" in row[1] for row in rows), error


def test_the_python_on_the_http_page_runs(api, capsys):
    for block in blocks("python"):
        exec(block.replace("127.0.0.1:8000", api.url.removeprefix("http://")), {})
    assert capsys.readouterr().out in ("[b'bad']\n", "[b'good']\n")
