import pytest
from sklearn.linear_model import LogisticRegression

from tests.service.servers import ROW, in_thread
from tests.support import credit_rows, publish, run
from truthserum.tables import Table, read_table
from truthserum_training.dataset.preparing import prepare
from truthserum_training.options import Options
from truthserum_training.panel.members import Member
from truthserum_training.pipeline.fitting import fit


@pytest.mark.slow
def test_an_export_keeps_the_column_by_which_rows_are_held_out_together(tmp_path):
    rows = [row | {"family": f"F{at // 2}"} for at, row in enumerate(credit_rows(40))]
    dataset = prepare(Table.from_rows(rows), target="risk", group="family")
    publish(fit(dataset, Options(panel=[Member("linear", LogisticRegression())])).bundle, tmp_path, "credit")
    url = f"sqlite:///{tmp_path}/audit.db"
    with in_thread(tmp_path, url) as api:
        api.decide([ROW | {"family": "F007"}])
    run("audit", "export", "--audit-url", url, "--output", tmp_path / "rows.csv")
    assert read_table(tmp_path / "rows.csv").column("family").tolist() == ["F007"]
