"""Reasons against exact Shapley values and shap's permutation explainer, and their time on a wider table."""

import json
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.cache import cached
from benchmarks.data import halves, load
from benchmarks.environments import add_environments_option, run_peer
from benchmarks.ours import training_set
from benchmarks.reporting import parser_for, print_table
from truthserum.bundles.files import Bundle
from truthserum.bundles.repository import Repository
from truthserum.inference.model import Model
from truthserum.inference.tables import reasons_of
from truthserum.tables import Table
from truthserum_training.options import Options
from truthserum_training.pipeline.fitting import fit

TEN_COLUMNS = ["uci/magic", "uci/page_blocks"]
TOO_WIDE_FOR_EXACT = "paper/german"
ROWS = 100


def trained(data: Path, name: str) -> tuple[Bundle, list[dict[str, Any]]]:
    """The default panel on one half, and some rows of the other."""
    split = halves(load(data, name))[0]
    rows = json.loads(split.test.frame.head(ROWS).to_json(orient="records"))
    return fit(training_set(split.train), Options()).bundle, rows


def beside_shap(data: Path, name: str, environments: Path) -> dict[str, Any]:
    bundle, rows = trained(data, name)
    with TemporaryDirectory() as scratch:
        repository = Repository(folder := Path(scratch))
        version = repository.publish("model", bundle)
        (folder / "rows.json").write_text(json.dumps(rows))
        output = folder / "results.json"
        run_peer("shap", environments, repository.folder("model", version), folder / "rows.json", output)
        return json.loads(output.read_text())


def timed(data: Path, name: str) -> dict[str, float]:
    bundle, rows = trained(data, name)
    model, table = Model(bundle), Table.from_rows(rows)
    started = time.process_time()
    reasons_of(model, table)
    return {"seconds": (time.process_time() - started) / len(rows)}


def main() -> None:
    parser = parser_for("reasons", __doc__)
    add_environments_option(parser)
    arguments = parser.parse_args()
    for name in arguments.sets or TEN_COLUMNS:
        work = partial(beside_shap, arguments.data, name, arguments.environments)
        results = cached(arguments.results / f"{name}.json", work)
        print_table(
            name,
            ["Method", "Same leading reason", "Error", "CPU ms a row", "Times ours"],
            [
                [
                    method,
                    f"{found['same_lead']:.0%}",
                    f"{found['error']:.4f}",
                    f"{1000 * found['seconds']:.0f}",
                    f"{found['seconds'] / results['truthserum']['seconds']:.1f}",
                ]
                for method, found in results.items()
            ],
        )
    name = TOO_WIDE_FOR_EXACT
    found = cached(arguments.results / f"{name}.json", partial(timed, arguments.data, name))
    print(f"On {name}, reasons take {1000 * found['seconds']:.0f} ms of CPU time a row.")


if __name__ == "__main__":
    main()
