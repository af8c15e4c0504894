import gzip
import json
import zlib

import orjson
import psutil
import pytest

from tests.service.servers import ROW, in_process, in_thread, refused
from truthserum.api.aggregate import AggregateRequest
from truthserum.api.audit import OutcomesRequest
from truthserum.api.messages import PredictRequest, RequestPart
from truthserum.errors import InputError
from truthserum_service.http.bodies import parse_json
from truthserum_service.v2.messages import InferRequest

BODY = json.dumps({"rows": [ROW]}).encode()
INFER = "/v2/models/credit/infer"
TENSOR = {"name": "age", "shape": [1], "datatype": "FP64", "data": [1]}
LABELS = ["yes", "no"]


def floods(count):
    """Requests in which one list or object is far too long, and wrong throughout."""
    ones, keys = [1] * count, {f"{number:x}": None for number in range(count // 7)}
    vote = {"voter": "a", "vote": "yes"}
    return [
        ("/predict", {"rows": ones}),
        ("/predict", {"rows": [ROW], "refs": ones}),
        ("/predict", {"rows": [ROW], **keys}),
        ("/predict", {"rows": [{**ROW, "age": ones[: count // 2]}]}),
        ("/aggregate", {"labels": LABELS, "items": [{"votes": ones}]}),
        ("/aggregate", {"labels": LABELS, "items": [{"votes": ones[: count // 20]}]}),
        ("/aggregate", {"labels": [None] * (count // 3), "items": []}),
        ("/aggregate", {"labels": LABELS, "items": [{"votes": [{**vote, "expected": keys}]}]}),
        ("/aggregate", {"labels": LABELS, "items": [{"votes": [{**vote, **keys}]}]}),
        ("/outcomes", {"outcomes": [keys]}),
        (INFER, {"inputs": ones}),
        (INFER, {"inputs": [TENSOR], "outputs": ones}),
        (INFER, {"inputs": [{**TENSOR, "shape": [0] * count}]}),
        (INFER, {"inputs": [{**TENSOR, "shape": [1, count], "data": ones}]}),
    ]


def test_validation_stops_at_the_first_bad_entry(api):
    for path, request in floods(2000):
        reply = api.post(path, json=request)
        assert reply.is_client_error
        assert len(reply.json()["details"]) < 10, reply.json()["error"]


@pytest.mark.parametrize("request_type", [PredictRequest, AggregateRequest, OutcomesRequest, InferRequest])
def test_no_part_of_a_request_can_gather_faults_without_limit(request_type):
    def schemas(part):
        if isinstance(part, dict):
            yield part
        for inner in (
            part.values() if isinstance(part, dict) else part if isinstance(part, list | tuple) else ()
        ):
            yield from schemas(inner)

    for schema in schemas(request_type.__pydantic_core_schema__):
        if schema.get("type") == "model":
            assert issubclass(schema["cls"], RequestPart)
        if schema.get("type") in ("list", "dict"):
            entries = schema.get("items_schema") or schema["values_schema"]
            assert schema.get("fail_fast") or entries["type"] == "any", schema


@pytest.mark.slow
def test_the_largest_floods_are_refused_in_the_memory_that_parsing_takes(models_dir, sqlite_url):
    with in_process(models_dir, sqlite_url) as api:
        # Parsing one takes a quarter of this. Keeping them all, or one's faults, would take far more.
        psutil.Process(api.process.pid).rlimit(psutil.RLIMIT_DATA, (1_000_000_000,) * 2)
        for path, request in floods(8_000_000):
            body = orjson.dumps(request)
            assert len(body) < 16 * 1024 * 1024
            assert api.post(path, content=body).status_code in (400, 413, 422)
        assert api.decide()


@pytest.mark.parametrize("number", [10**29, -(10**29), 2**64, -(2**63) - 1])
@pytest.mark.parametrize("column", ["savings", "account"])
def test_an_integer_that_could_not_be_recorded_as_sent_is_refused(api, column, number):
    reply = api.post("/predict", content=json.dumps({"rows": [ROW, {**ROW, column: number}]}))
    (detail,) = refused(reply, 422, "invalid_input")["details"]
    assert (detail["row"], detail["column"]) == (1, column)
    assert "as a string" in detail["message"]


@pytest.mark.parametrize(
    "number", ["NaN", "-Infinity", "1e999", -(2**63) - 1, 10**400], ids=lambda n: str(n)[:9]
)
def test_a_row_of_numbers_alone_is_checked_too(number):
    with pytest.raises(InputError, match=r"rows\[0\]\.b"):
        parse_json(f'{{"rows": [{{"a": 1.5, "b": {number}}}]}}'.encode())


def test_other_long_numbers_are_recorded_as_sent(api):
    row = {
        **ROW,
        "high": 2**64 - 1,
        "low": -(2**63),
        "text": f"no. {10**29}",
        "small": 0.00012345678901234567,
    }
    assert api.read(f"/explain/{api.decide([row])[0]['id']}")["input"] == row


@pytest.mark.parametrize(
    ("encoding", "content"),
    [("GZip", gzip.compress(BODY)), ("deflate", zlib.compress(BODY)), ("UTF-8", BODY)],
    ids=["gzip", "deflate", "none"],
)
def test_a_compressed_body_is_the_same_request(api, encoding, content):
    key = {"Idempotency-Key": f"packed as {encoding}"}
    pieces = iter([content[:5], content[5:]])
    packed = api.post("/predict", content=pieces, headers={"Content-Encoding": encoding, **key})
    assert packed.raise_for_status().content == api.post("/predict", content=BODY, headers=key).content


def test_a_compressed_body_is_limited_both_packed_and_unpacked(models_dir, sqlite_url):
    def send(content, encoding="gzip"):
        return api.post("/predict", content=iter([content]), headers={"Content-Encoding": encoding})

    with in_thread(models_dir, sqlite_url, max_body_bytes=1000) as api:
        assert send(gzip.compress(BODY.ljust(1000))).status_code == 200
        refused(send(gzip.compress(BODY.ljust(1001))), 413, "too_large")
        refused(send(gzip.compress(BODY.ljust(500_000))), 413, "too_large")
        empty_blocks = zlib.compress(b"")[:2] + b"\0\0\0\xff\xff" * 300
        refused(send(empty_blocks + b"\3\0\0\0\0\1", "deflate"), 413, "too_large")
        for broken in (BODY, gzip.compress(BODY)[:-4], gzip.compress(BODY) + b"more"):
            refused(send(broken), 400, "malformed")
        refused(send(BODY, "br"), 415, "unsupported_encoding")


@pytest.mark.parametrize(
    "path", ["/health/live", "/v2/health/ready", "/audit/scorecard", "/docs", "/predict", "/no"]
)
def test_head_is_get_without_the_body(api, path):
    head, get = api.head(path), api.get(path)
    assert (head.status_code, head.content) == (get.status_code, b"")
    assert head.headers["content-type"] == get.headers["content-type"]
    assert int(head.headers["content-length"]) == len(get.content)
