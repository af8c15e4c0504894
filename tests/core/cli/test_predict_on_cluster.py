import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.dask_cluster import two_workers
from tests.support import credit_rows, run, write_csv

FILES, ROWS_IN_A_FILE = 16, 500


def test_what_a_cluster_cannot_do_is_refused_before_connecting(models_dir, tmp_path):
    data = write_csv(tmp_path / "rows.csv", credit_rows(3))
    flags = ["--model", "credit", "--models", models_dir, "--cluster", "never used"]
    assert "takes a Parquet file" in run("predict", data, *flags, succeeds=False).stderr
    assert "one machine" in run("predict", data, *flags, "--transductive", succeeds=False).stderr


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_answers_as_one_machine_does(models_dir, tmp_path):
    folder = tmp_path / "loans"
    folder.mkdir()
    for number in range(FILES):
        rows = credit_rows(ROWS_IN_A_FILE, seed=number)
        # Only the first file shows that the comma is decimal; the second cannot be read without that.
        for row in rows[: ROWS_IN_A_FILE * (number < 2)]:
            row["savings"] = row["savings"] and f"{row['savings'] % 900 + 1:.{2 + number}f}".replace(".", ",")
        pq.write_table(pa.Table.from_pylist(rows), folder / f"part.{number}.parquet")
    arguments = ["predict", folder, "--model", "credit", "--models", models_dir]
    alone = run(*arguments)

    with two_workers(tmp_path) as cluster:
        command = [sys.executable, "-m", "truthserum", *arguments, "--cluster", cluster.address]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            # While its output is not read, the command asks for only a few files more.
            start = "".join(process.stdout.readline() for _ in range(2 * ROWS_IN_A_FILE))
            cluster.workers[0].kill()
            output, warnings = start + process.stdout.read(), process.stderr.read()
        assert (process.returncode, warnings) == (0, alone.stderr)
        assert output.splitlines() == alone.stdout.splitlines()
        assert output.count("\n") == 1 + FILES * ROWS_IN_A_FILE

        pq.write_table(pa.Table.from_pylist([rows[0] | {"age": "old"}]), folder / "part.1.parquet")
        output = tmp_path / "out.parquet"
        failed = run(*arguments, "--cluster", cluster.address, "--output", output, succeeds=False)
        assert f"Row 1 of {folder}/part.1.parquet, column 'age': 'old' is not a number" in failed.stderr
        assert not output.exists()
