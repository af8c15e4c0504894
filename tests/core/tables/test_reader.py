import gzip
import io
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from truthserum.errors import InputError, LimitError
from truthserum.tables import ReadOptions, read_batches, read_table, reader, source

HEADER = ["age", "city", "y"]
CLEAN = [["41", "Oslo", "a"], ["35", "Rome", "b"], ["29", "Oslo", "a"]]
BODY = "41,Oslo,a\n35,Rome,b\n29,Oslo,a\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", expected=(), **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, ReadOptions(**options), expected=expected)

    return read


def rows_of(table):
    return [list(row) for row in zip(*(column.tolist() for column in table.columns), strict=True)]


@pytest.mark.parametrize("expected", [[], ["y"]])
@pytest.mark.parametrize(
    "content",
    [
        "Customers,,\n,,\nage,city,y\n" + BODY,
        "# Exported today, by us\n# TableSource: here\nage,city,y\n" + BODY,
        ",X1,Y\nage,city,y\n" + BODY,
        "age,city,y\n41,Oslo,a\n,,\nSecond region,,\nAGE,city,y\n35,Rome,b\n29,Oslo,a",
        "sep=;\nage;city;y\n" + BODY.replace(",", ";"),
        "```csv\nage,city,y\n" + BODY + "```\n",
        " age , city , y \n" + BODY.replace(",", " , "),
        "age   city  y\n 41   Oslo  a \n 35   Rome  b\n 29   Oslo  a\n",
        "age,city,y\n" + BODY.replace("\n", ",\n"),
        "age,city,y\n" + BODY + ",,\nSource: our survey,,\nAges in years,,\n",
        "age,city,y\n" + BODY + "\n(3 rows)\n",
        "'age','city','y'\n'41','Oslo','a'\n'35','Rome','b'\n'29','Oslo','a'\n",
        "\ufeffage,city,y\n41,Oslo,a\n\ufeffage,city,y\n35,Rome,b\n29,Oslo,a\n",
    ],
)
def test_layouts_give_the_clean_table(read, content, expected):
    table = read(content, expected=expected)
    assert (table.names, rows_of(table)) == (HEADER, CLEAN)


def test_units_and_totals_are_skipped_with_a_notice(read):
    table = read("y,mass,length\n,kg,m\na,1,2\nb,3,4\nTotal,4,6\n")
    assert rows_of(table) == [["a", "1", "2"], ["b", "3", "4"]]
    assert [notice.split(": ")[-1] for notice in table.notices] == ["a row of units.", "a row of totals."]


@pytest.mark.parametrize(
    "content",
    [
        "y,n\ntotal,1\npartial,2\ntotal,3\n",
        "y,n,m\na,?,?\nb,1,2\na,3,4\n",
        "y,n,m\na,,\nb,1,2\nb,,\n",
        "y,n\n#1,1\n# 2,2\n#3,3\n",
        'text,y\nso so,a\n"two\nlines",b\nno label yet,\n',
        "y,n\n'tis,1\n'90s,2\nrock 'n' roll,3\n",
        "5,,,\n1,2,3,a\n4,5,6,b\n",
    ],
)
def test_data_that_looks_like_decoration_is_kept(read, content):
    assert len(read(content)) == 3


@pytest.mark.parametrize("content", [BODY, "ham,see you\nspam,win now\nham,at noon\n", "1,2\n3,4\n5,6\n"])
def test_no_header(read, content):
    table = read(content)
    assert (len(table), table.resolve("2")) == (3, "column_2")


def test_row_names_as_r_writes_them(read):
    table = read('"age" "y"\n"1" 41 "a"\n"2" 35 "b"\n"3" 29 "a"\n')
    assert (table.names, rows_of(table)[0]) == (["column_1", "age", "y"], ["1", "41", "a"])
    assert "row names" in table.notices[0]
    with pytest.raises(InputError, match="3 cells where the header has 2"):
        read("mass,age\n1.5,41,a\n2.5,35,b\n3.5,29,a\n")


def test_space_stands_for_any_run_of_blanks(read):
    assert rows_of(read("41\t\tOslo a\n35  Rome\tb\n29\tOslo\ta\t\n", delimiter=" ")) == CLEAN


def test_arff_dates_are_read_and_integers_keep_their_fraction(read):
    head = "@relation r\n@attribute 'due date' DATE 'yyyy-MM-dd'\n@attribute date integer\n@data\n"
    assert rows_of(read(head + "2024-01-31,1.5\n", "t.arff")) == [["2024-01-31", 1.5]]


def test_flags_settle_the_header(read):
    assert read("2019,2020\n1,2\n", header_line=1).names == ["2019", "2020"]
    assert read("a,b\nc,d\ne,f\n", header_line=2).names == ["c", "d"]
    assert len(read("a,b\nc,d\n", header_line=0)) == 2
    assert read("0,1,label\n5,6,a\n7,8,b\n", expected=["label"]).names == ["0", "1", "label"]


def test_names_are_made_distinct(read):
    assert read("a,,a\n1,2,3\n").names == ["a", "column_2", "a (2)"]


def test_a_header_that_starts_as_a_picture_does(read):
    assert read("BMI,y\n20,é\n").column("y").tolist() == ["é"]


def test_sentences_are_not_cut_into_columns(read):
    assert rows_of(read("text\nhello there\nwell, good day\n", expected=["text"])) == [
        ["hello there"],
        ["well, good day"],
    ]
    assert rows_of(read("ham\tok, see you, bye\nham\tno, not now, bye\nspam\twin a, b or, c\n"))[0] == [
        "ham",
        "ok, see you, bye",
    ]
    assert read("text,y\n" + "great movie!! loved it :) #1,a\n" * 30, expected=["y"]).names == ["text", "y"]


def test_lines_count_those_inside_a_cell(read):
    assert read('a,b\n\n1,"x\ny"\n2,z\n').lines.tolist() == [3, 5]


def test_missing_flag(read):
    assert read("a,b\n-999.0,x\n1,N.D.\n", missing=("-999", "n.d.")).column("a").tolist() == ["", "1"]
    assert read('{"a": -999, "b": 2}\n{"a": 1}\n', "t.jsonl", missing=("-999",)).column("a").tolist() == [
        "",
        1,
    ]


def test_a_doubtful_point_is_noted(read):
    assert "--decimal comma" in read("a;y\n12.500;x\n3.250;z\n").notices[0]
    assert not read("a;y\n12.500;x\n0.250;z\n").notices


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "t.csv", "it is empty"),
        ("a,b\n", "t.csv", "no data rows"),
        ("a,b,c\n1,2,3\n4,5\n7,8,9\n", "t.csv", "Line 3 .* 2 cells where the header has 3.*--delimiter"),
        ("a,b\n1,2\n4,5,6\n7,8\n", "t.csv", "Line 3 .* 3 cells"),
        ('a,b\n1,x\n2,"open\n3,y\n', "t.csv", "Line 3 .*--quote none"),
        ("a,b\n1,2\n".encode("utf-16-le"), "t.csv", "Line 1 .*--encoding"),
        (b"PK\x03\x04\x14\x00\x00\xff", "t.csv", "--format"),
        (gzip.compress(BODY.encode(), mtime=0)[:-10], "t.csv.gz", "cut off"),
        (BODY, "t.parquet", "as Parquet"),
        (BODY, "t.xlsx", "as an xlsx workbook"),
        ('{"a": 1}\n{"a": \n', "t.jsonl", "Line 2 .* JSON object"),
        ("@relation r\n@attribute a numeric\n@data\n1\n5%,2\n", "t.arff", "Line 5 .* one value for each"),
        ("@relation r\n@attribute a {x,y}\n@data\nz\n", "t.arff", "Line 4 .* does not declare"),
    ],
)
def test_broken_files_are_refused_by_cause(read, content, name, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


def test_the_flags_that_messages_name_work(read):
    assert rows_of(read('a\tb\n"Hi" she said\t1\n', quote="")) == [['"Hi" she said', "1"]]
    assert rows_of(read("a,b\nŁódź,2\n".encode("cp1250"), encoding="cp1250")) == [["Łódź", "2"]]
    assert rows_of(read("a:b\nx:2\n", delimiter=":")) == [["x", "2"]]
    assert rows_of(read('{"a": 1}', format="jsonl")) == [[1]]


def test_text_past_the_sample_is_utf8_or_refused_by_line(read, monkeypatch):
    monkeypatch.setattr(source, "_SAMPLE_BYTES", 20)
    content = "age,city,y\n" + BODY + "50,Zürich,b\n"
    assert read(content).column("city")[-1] == "Zürich"
    with pytest.raises(InputError, match=r"Line 5 .*--encoding"):
        read(content.encode("cp1252"))


def test_limits(read, monkeypatch):
    with pytest.raises(LimitError, match="10,001 columns"):
        read(",".join(["1"] * 10_001), delimiter=",")
    with pytest.raises(LimitError, match=r"Line 2 .* 1,000,000 characters"):
        read("a,b\n1," + "x" * 1_000_001, delimiter=",")
    monkeypatch.setattr(source, "MAX_LINE_CHARACTERS", 10)
    with pytest.raises(LimitError, match="Line 2"):
        read("a,b\n1,2345678901")


class Endless(io.RawIOBase):
    def readable(self):
        return True

    def readinto(self, buffer):
        size = len(buffer) // 4 * 4 or len(buffer)
        self.sent = getattr(self, "sent", 0)
        buffer[:size] = (b"1,2\n" * (size // 4 + 2))[self.sent % 4 :][:size]
        self.sent += size
        return size


def test_an_endless_pipe_streams_and_is_refused_as_a_whole(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(Endless())))
    monkeypatch.setattr(source, "_SAMPLE_BYTES", 1000)
    batches = read_batches("-")
    assert [len(next(batches)) for _ in range(2)] == [10_000, 10_000]
    batches.close()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(Endless())))
    monkeypatch.setattr(reader, "MAX_ROWS", 15_000)
    with pytest.raises(LimitError, match="over 15,000 rows in standard input"):
        read_table("-")


def test_json_keys_may_come_late_or_in_another_case(read, monkeypatch):
    monkeypatch.setattr("truthserum.tables.batches._BATCH_ROWS", 2)
    table = read('{"a": 1}\n\n{"A": 2}\n{"b": "x", "a": 3}\n', "t.jsonl")
    assert (table.names, rows_of(table)) == (["a", "b"], [[1, None], [2, None], [3, "x"]])
    assert table.lines.tolist() == [1, 3, 4]


def test_parquet_types_keep_their_values(tmp_path):
    columns = {
        "id": pa.array([2**60 + 1, None]),
        "single": pa.array([0.1, 2], pa.float32()),
        "level": pa.array(["a", "b"]).dictionary_encode(),
        "at": pa.array([10**9 + 1, None], pa.timestamp("ns", "UTC")),
    }
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    first = rows_of(read_table(tmp_path / "t.parquet"))[0]
    assert first == [2**60 + 1, 0.1, "a", datetime(1970, 1, 1, 0, 0, 1, tzinfo=UTC)]


SURVEY = [
    [str(3000 + 7 * row), "Yes" if row % 2 else "No", "Tea" * (row % 3 == 0), "ab"[row % 2]]
    for row in range(12)
]


@pytest.mark.parametrize(
    ("top", "names"),
    [
        (["id,Smoke?,Drink?,y", ",Response,Response,Response"], ["id", "Smoke?", "Drink?", "y"]),
        (["id,Smoke?,,y", ",Response,Tea,Response"], ["id", "Smoke?", "Tea", "y"]),
        (["id,,,y", ",Smoke,Tea,Response"], ["id", "Smoke", "Tea", "y"]),
        (
            [
                "id,Q1,Q2,y",
                "Response ID,Do you smoke?,What do you drink?,Outcome",
                ",".join(['"{""ImportId"":""Q""}"'] * 4),
            ],
            ["id", "Q1", "Q2", "y"],
        ),
    ],
)
def test_a_surveys_further_header_rows_are_no_data(read, top, names):
    content = "\n".join([*top, *map(",".join, SURVEY)])
    for expected in (["y"], names[1:3]):
        table = read(content, expected=expected)
        assert (table.names, rows_of(table)) == (names, SURVEY)


def test_a_first_row_of_rare_words_is_data(read):
    rows = [["Lima", "rare"], *([city, label] for city, label in zip("PQ" * 6, "aabb" * 3, strict=True))]
    assert rows_of(read("\n".join(["city,y", *map(",".join, rows)]), expected=["y"])) == rows


@pytest.mark.parametrize(
    ("content", "lines"),
    [("a,b\n,\n1,2\n\n,\n3,4\n,\n\n", [2, 3, 5, 6, 7]), ('a\n1\n\n""\n2\n\n', [2, 3, 4, 5])],
)
def test_a_row_of_blank_cells_is_a_row_but_teaches_nothing(tmp_path, content, lines):
    (path := tmp_path / "t.csv").write_text(content)
    assert [batch.lines.tolist() for batch in read_batches(path, expected=["a"])] == [lines]
    table = read_table(path, expected=["a"])
    assert len(table) == 2
    assert "has no values and is skipped" in table.notices[0]


@pytest.mark.parametrize("first", ["'hello'", "'hello' she said"])
def test_words_in_single_quotes_do_not_make_them_the_files_quote(read, first):
    table = read("text,y\n" + f"{first},a\n" * 150 + '"well, yes",b\n', expected=["y"])
    assert table.column("text")[[0, -1]].tolist() == [first, "well, yes"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_json_array_of_records(read, encoding):
    table = read('[\n {"a": 1, "b": "x"},\n {"a": 2}\n]'.encode(encoding), "t.json")
    assert rows_of(table) == [[1, "x"], [2, None]]
    assert table.place(1).startswith("Record 2 of")
    with pytest.raises(InputError, match=r"Record 2 .* not a JSON object"):
        read('[{"a": 1}, [2]]', "t.json")


def test_arff_with_tabs_and_trailing_comments(read):
    head = "@relation r\n@attribute\ta\tnumeric % in kg\n@attribute b {'x % y',z}\t% kinds\n@data % now\n"
    assert rows_of(read(head + "1\t'x % y' % first\n2,\tz\n", "t.arff")) == [[1, "x % y"], [2, "z"]]


def test_what_unpacks_to_too_much_is_refused(read, monkeypatch):
    monkeypatch.setattr(source, "MAX_UNPACKED_BYTES", 1000)
    monkeypatch.setattr(source, "MAX_EMPTY_LINES", 1000)
    with pytest.raises(LimitError, match="unpacks to over 1,000 bytes"):
        read(gzip.compress(bytes(2000)), "t.parquet.gz")
    with pytest.raises(LimitError, match="over 1,000 empty lines"):
        read(gzip.compress(b"a,b\n1,2\n" + b"\n" * 2000), "t.csv.gz")
    assert len(read("a,b\n" + "1,2\n\n" * 2000)) == 2000
