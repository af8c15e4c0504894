import json

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.service.servers import refused
from truthserum.decisions.columns import output_types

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
