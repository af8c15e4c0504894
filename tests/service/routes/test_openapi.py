import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.service.servers import applications, in_process

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
PINNED = Path(__file__).parents[1] / "openapi.json"


def contract(part):
    """The document without its wording, which any release may change."""
    if isinstance(part, list):
        return list(map(contract, part))
    if not isinstance(part, dict):
        return part
    return {
        name: contract(inner)
        for name, inner in part.items()
        if not (name in ("description", "summary", "title") and isinstance(inner, str))
    }


def test_the_openapi_document_is_the_pinned_one(api, tmp_path):
    document = api.read("/openapi.json")
    del document["info"]
    for operations in document["paths"].values():
        for operation in operations.values():
            for content in operation.get("requestBody", {}).get("content", {}).values():
                del content["example"]
    (found := tmp_path / PINNED.name).write_text(
        json.dumps(contract(document), indent=1, sort_keys=True) + "\n"
    )
    assert json.loads(found.read_text()) == json.loads(PINNED.read_text()), (
        f"The API has changed. If every program written against it still works, copy {found} to {PINNED}."
    )


@pytest.mark.slow
def test_schemathesis_finds_no_5xx_and_no_reply_outside_the_schema(two_versions, audit_url, tmp_path):
    with in_process(two_versions, audit_url) as api:
        rows, truths = applications(40)
        ids = [decision["id"] for decision in api.decide(rows)]
        api.report(zip(ids, truths[:20], strict=False))
        # Without real names, most requests would end at 404.
        (tmp_path / "schemathesis.toml").write_text(
            f'[parameters]\n"path.name" = "credit"\n"path.version" = 1\n"path.id" = "{ids[0]}"\n'
        )
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{api.url}/openapi.json"]
        options = [
            "--checks",
            CHECKS,
            "--max-examples",
            "25",
            "--seed",
            "1",
            "--phases",
            "examples,coverage,fuzzing",
        ]
        result = subprocess.run(
            [*command, *options], cwd=tmp_path, capture_output=True, text=True, check=False
        )
        assert result.returncode == 0, result.stdout + result.stderr
        assert sum('"route":"/predict"' in line for line in api.log) > 20
