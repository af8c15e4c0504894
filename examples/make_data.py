"""Write the files of docs/walkthroughs.md to the current folder. Every row in them is made up."""

import csv
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline

Row = dict[str, Any]

random = np.random.default_rng(0)


def write(name: str, rows: Sequence[Row]) -> None:
    with Path(name).open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def loan(number: int) -> Row:
    """A loan goes bad more often when it is large beside the income, and after late payments."""
    income, late = round(random.lognormal(10.5, 0.4)), random.poisson(0.6)
    amount, purpose = round(random.lognormal(9, 0.6), -1), random.choice(["car", "home", "study"])
    danger = 2.5 * np.log(amount / income) + 1.3 * late + 0.7 * (purpose == "car") + random.logistic(0, 0.7)
    return {
        "applicant_id": f"A{number:05}",
        "region": random.choice(["north", "south"]),
        "income": income,
        "amount": amount,
        "late_payments": late,
        "purpose": purpose,
        "risk": "bad" if danger > -1 else "good",
    }


def answer(number: int) -> Row:
    """A pupil's answer to a sum, which is wrong half of the time."""
    first, second = random.integers(100, 1000, 2)
    slip = random.choice([0, 0, 0, 0, -10, -1, 1, 10])
    item = {"item": f"Q{number:04}", "question": f"What is {first} + {second}?"}
    return item | {"answer": f"It is {first + second + slip}.", "truth": "fail" if slip else "pass"}


def orders(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns follow a pattern in price and size that takes many rows to learn."""
    cells = random.uniform(0, 100, (count, 2)).round(1)
    returned = np.sin(cells[:, 0] / 9) * np.sin(cells[:, 1] / 9) + random.normal(0, 0.1, count) > 0
    return cells, np.where(returned, "returned", "kept")


def order_rows(count: int) -> list[Row]:
    return [
        {"price": price, "size": size, "fate": fate}
        for (price, size), fate in zip(*orders(count), strict=True)
    ]


def main() -> None:
    write("loans.csv", [loan(number) for number in range(1500)])
    write("new_loans.csv", [loan(number) for number in range(1500, 2000)])

    answers = [answer(number) for number in range(900)]
    write("items.csv", [one | {"truth": ""} if at >= 200 else one for at, one in enumerate(answers[:600])])
    write("new_items.csv", answers[600:])

    write("orders.csv", order_rows(150))
    forest = RandomForestClassifier(30, min_samples_leaf=5, random_state=0)
    legacy = make_pipeline(make_column_transformer(("passthrough", [0, 1])), forest).fit(*orders(5000))
    inputs = [(column, FloatTensorType([None, 1])) for column in ("price", "size")]
    Path("legacy.onnx").write_bytes(to_onnx(legacy, initial_types=inputs).SerializeToString())
    live = {f"order-{number}": row for number, row in enumerate(order_rows(300))}
    write("fates.csv", [{"ref": ref, "label": row.pop("fate")} for ref, row in live.items()])
    request = {"model": "returns", "rows": list(live.values()), "refs": list(live)}
    Path("request.json").write_text(json.dumps(request))


if __name__ == "__main__":
    main()
