import asyncio
import json
import shutil
from base64 import b64encode

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.service.servers import in_thread, refused
from tests.support import credit_rows, fit_rows, publish
from truthserum.decisions.columns import output_types
from truthserum_service.audit.entries import IdempotencyKey
from truthserum_service.runtime.questions import Question

ROWS = [{"age": 41, "purpose": "car", "savings": 900.1}, {"age": 70, "purpose": "étude", "savings": None}]
INFER = "/v2/models/credit/infer"


@pytest.fixture
def client(api):
    with triton.InferenceServerClient(api.url.removeprefix("http://")) as opened:
        yield opened


def tensor(name, values):
    return triton.InferInput(name, list(values.shape), np_to_triton_dtype(values.dtype)).set_data_from_numpy(
        values
    )


def columns(savings=(900.1, np.nan)):
    return [
        tensor("age", np.array([41, 70], np.int16)),
        tensor("purpose", np.array([["car"], ["étude"]], object)),
        tensor("savings", np.array(savings, np.float32)),
    ]


def json_columns(shape, nested=False):
    return [
        {"name": name, "datatype": "BYTES" if name == "purpose" else "FP64", "shape": shape, "data": data}
        for name in ROWS[0]
        for data in [[[row[name]] if nested else row[name] for row in ROWS]]
    ]


def matrix(shape, data):
    return [{"name": "input", "datatype": "BYTES", "shape": shape, "data": data}]


def test_tritonclient_reads_health_and_metadata(client):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready("credit")
    assert client.is_model_ready("credit", "1")
    assert not client.is_model_ready("credit", "2")
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    metadata = client.get_model_metadata("credit")
    assert {part["name"]: part["datatype"] for part in metadata["inputs"]} == {
        "age": "FP64",
        "purpose": "BYTES",
        "savings": "FP64",
    }
    assert [part["name"] for part in metadata["outputs"]] == ["id", *output_types(["bad", "good"])]


def test_tritonclient_on_its_defaults_gets_audited_decisions(client, api):
    result = client.infer("credit", columns(), request_id="mine")

    assert result.get_response()["id"] == "mine"
    for row, expected in enumerate(api.decide(ROWS)):
        assert result.as_numpy("label")[row].decode() == expected["label"]
        assert result.as_numpy("overturned")[row] == expected["overturned"]
        assert result.as_numpy("ucm_proposed")[row].decode() == expected["ucm"]["proposed"]
        assert result.as_numpy("p_bad")[row] == pytest.approx(expected["verdict"]["probabilities"]["bad"])
        assert api.read(f"/explain/{result.as_numpy('id')[row].decode()}")["input"] == ROWS[row]


def test_tritonclient_picks_outputs_and_their_form_for_a_large_matrix(client):
    outputs = [
        triton.InferRequestedOutput("label", binary_data=False),
        triton.InferRequestedOutput("confidence"),
    ]
    cells = np.array([["41", "car", "900.1"]] * 50, object)

    result = client.infer("credit", [tensor("input", cells)], model_version="1", outputs=outputs)

    assert ["data" in output for output in result.get_response()["outputs"]] == [True, False]
    assert result.as_numpy("label").shape == result.as_numpy("confidence").shape == (50,)


def test_tritonclient_is_told_what_is_wrong(client):
    with pytest.raises(InferenceServerException, match=r"\[400\].*'savings' is not finite in row 1"):
        client.infer("credit", columns(savings=(1, np.inf)))


@pytest.mark.parametrize(
    "inputs",
    [
        json_columns([2]),
        json_columns([2, 1]),
        json_columns([2, 1], nested=True),
        matrix([2, 3], [list(row.values()) for row in ROWS]),
        matrix([2, 3], [cell for row in ROWS for cell in row.values()]),
    ],
)
def test_every_layout_gives_the_same_decisions(api, inputs):
    reply = api.post(INFER, json={"inputs": inputs}).json()
    outputs = {output["name"]: output["data"] for output in reply["outputs"]}
    assert outputs["confidence"] == [decision["confidence"] for decision in api.decide(ROWS)]


@pytest.mark.parametrize(
    "fields",
    [
        {"inputs": matrix([-1, 3], [41, "car", 1])},
        {"inputs": matrix([2, 3], [41, "car", 1, 41, "car"])},
        {"inputs": matrix([2, 3], [[41, "car", 1, 41], ["car", 1]])},
        {"inputs": matrix([1, 2], [41, "car"])},
        {"inputs": matrix([1, 3], ["old", "car", 1])},
        {"inputs": json_columns([2])[:2]},
        {"inputs": json_columns([2]) * 2},
        {"inputs": json_columns([2]), "outputs": [{"name": "nothing"}]},
    ],
)
def test_bad_tensors_get_400_and_the_next_request_works(api, fields):
    refused(api.post(INFER, json=fields), 400, "invalid_input")
    assert api.post(INFER, json={"inputs": json_columns([2])}).status_code == 200


@pytest.mark.parametrize(
    ("datatype", "binary", "size", "length"),
    [
        ("FP32", bytes(8), 8, None),
        ("FP32", bytes(8), 12, None),
        ("FP32", bytes(12), 12, "many"),
        ("FP32", bytes(12), 12, "9999"),
        ("BYTES", b"\xff" * 12, 12, None),
        ("BYTES", bytes(13), 13, None),
        ("BYTES", b"\1\0\0\0\xff" + bytes(8), 13, None),
    ],
)
def test_bad_binary_data_gets_400(api, datatype, binary, size, length):
    described = {
        "name": "input",
        "datatype": datatype,
        "shape": [1, 3],
        "parameters": {"binary_data_size": size},
    }
    text = json.dumps({"inputs": [described]}).encode()
    headers = {"Inference-Header-Content-Length": length or str(len(text))}
    refused(api.post(INFER, content=text + binary, headers=headers), 400, "invalid_input")


def test_a_repeated_inference_gets_its_first_reply(api):
    request = {"json": {"inputs": json_columns([2])}, "headers": {"Idempotency-Key": "v2"}}
    assert api.post(INFER, **request).raise_for_status().content == api.post(INFER, **request).content


@pytest.mark.parametrize("algorithm", ["gzip", "deflate"])
def test_tritonclient_may_compress_its_request(client, algorithm):
    packed = client.infer("credit", columns(), request_compression_algorithm=algorithm)
    assert list(packed.as_numpy("confidence")) == list(
        client.infer("credit", columns()).as_numpy("confidence")
    )


def with_content_type(content_type, data):
    age, purpose, savings = json_columns([2])
    return [age, {**purpose, "data": data, "parameters": {"content_type": content_type}}, savings]


def recorded_inputs(api, **request):
    ids = api.post(INFER, json=request).raise_for_status().json()["outputs"][0]["data"]
    return [api.read(f"/explain/{id}")["input"] for id in ids]


def in_base64(*texts):
    return [b64encode(text.encode()).decode() for text in texts]


def test_mlservers_content_types_are_decoded(api):
    assert recorded_inputs(api, inputs=with_content_type("base64", in_base64("car", "étude"))) == ROWS
    as_frame = {"inputs": with_content_type("str", ["car", "étude"]), "parameters": {"content_type": "pd"}}
    assert recorded_inputs(api, **as_frame) == ROWS
    whole = {"inputs": matrix([1, 3], in_base64("41", "van", "")), "parameters": {"content_type": "base64"}}
    assert recorded_inputs(api, **whole) == [{"age": "41", "purpose": "van", "savings": ""}]


@pytest.mark.parametrize(
    ("content_type", "cell"), [("base64", "car!"), ("base64", "/w=="), ("base64", 7), ("rot13", "pne")]
)
def test_what_cannot_be_decoded_is_refused(api, content_type, cell):
    reply = api.post(INFER, json={"inputs": with_content_type(content_type, ["dmFu", cell])})
    assert refused(reply, 400, "invalid_input")["details"][0]["column"] == "purpose"


@pytest.mark.slow
def test_a_retry_gets_its_first_reply_after_the_columns_and_classes_have_changed(own_models, sqlite_url):
    def send(key):
        return api.post(INFER, json=requests[key], headers={"Idempotency-Key": key})

    requests = {
        "columns": {"inputs": json_columns([2])},
        "matrix": {"inputs": matrix([1, 3], [41, "car", 1]), "outputs": [{"name": "p_bad"}]},
    }
    other = [{"years": row["age"], "grade": row["risk"][0]} for row in credit_rows(40)]
    with in_thread(own_models, sqlite_url) as api:
        first = {key: send(key).raise_for_status().content for key in requests}
        publish(fit_rows(other, target="grade", panel="ucm"), own_models, "credit")
        api.service.models.refresh()
        refused(api.post(INFER, json=requests["matrix"]), 400, "invalid_input")
        assert {key: send(key).content for key in requests} == first
        shutil.rmtree(own_models / "credit" / "1")
        api.service.models.refresh()
        assert {key: send(key).content for key in requests} == first

        requests["matrix"] = {"inputs": matrix([1, 1], [41])}
        refused(send("matrix"), 400, "idempotency_key_reused")
        assert len(api.records(all=True)) == 3


def test_a_key_that_the_first_release_recorded_gets_its_reply(models_dir, sqlite_url):
    with in_thread(models_dir, sqlite_url) as api:
        question = Question(ROWS, idempotency=IdempotencyKey.of(None, "old", ["credit", None, ROWS]))
        first = asyncio.run(api.service.predict("credit", None, question))
        reply = api.post(INFER, json={"inputs": json_columns([2])}, headers={"Idempotency-Key": "old"})
    assert reply.json()["outputs"][0]["data"] == [json.loads(decision)["id"] for decision in first.decisions]
