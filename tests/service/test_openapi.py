import subprocess
import sys

import pytest

from tests.service.servers import applications, in_process

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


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
