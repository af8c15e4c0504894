import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from truthserum.errors import InputError
from truthserum.tables import ReadOptions, read_batches, read_table
from truthserum.tables.partitions import parts_of
from truthserum.tables.reader import read_part


def write(path, **columns):
    path.parent.mkdir(exist_ok=True, parents=True)
    pq.write_table(pa.table(columns), path, row_group_size=11)
    return path


def test_files_come_in_order_whatever_the_order_of_their_columns(tmp_path):
    write(tmp_path / "city=New%20York" / "part.10.parquet", y=["c"], x=[3.5])
    write(tmp_path / "city=New%20York" / "part.2.parquet", x=[1, 2], y=["a", "b"])
    write(tmp_path / "city=New%20York" / "part.3.parquet", x=[])
    write(tmp_path / "city=__HIVE_DEFAULT_PARTITION__" / "part.0.parquet", x=[4], y=["d"])
    table = read_table(tmp_path)
    assert {name: table.column(name).tolist() for name in table.names} == {
        "x": [1, 2, 3.5, 4],
        "y": ["a", "b", "c", "d"],
        "city": ["New York", "New York", "New York", None],
    }
    assert table.place(3) == f"Row 4 of {tmp_path}"


def test_parts_cover_a_file_across_its_row_groups(tmp_path, monkeypatch):
    monkeypatch.setattr("truthserum.tables.batches._BATCH_ROWS", 3)
    file = write(tmp_path / "t.parquet", x=list(range(50)), y=pa.array(list("ab") * 25).dictionary_encode())
    options = ReadOptions(missing=("7",))
    parts = list(parts_of(file))
    found = [batch for part in parts for batch in read_part(part, options)]
    assert [len(part.rows) for part in parts] == [15, 15, 15, 5]
    for batches in (found, list(read_batches(file, options))):
        rows = [row for batch in batches for row in zip(batch.lines, *batch.columns, strict=True)]
        assert rows == [(x + 1, "" if x == 7 else x, "ab"[x % 2]) for x in range(50)]


def test_a_folder_that_is_not_one_table_is_refused(tmp_path):
    with pytest.raises(InputError, match="no data rows"):
        read_table(tmp_path)
    write(tmp_path / "a.parquet", x=[1])
    write(tmp_path / "b.parquet", x=[1], y=[2])
    with pytest.raises(InputError, match=r"b\.parquet .* differ in the columns 'y'"):
        read_table(tmp_path)
    (tmp_path / "a.txt").write_text("Notes")
    with pytest.raises(InputError, match=r"a\.txt as Parquet"):
        read_table(tmp_path)
