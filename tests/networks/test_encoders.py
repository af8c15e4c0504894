"""A pretrained encoder's graph gives the embedding that its makers' own files and code give."""

import json

import numpy as np
import pytest
from PIL import Image

from truthserum import InputError
from truthserum.inference.graphs import Graph
from truthserum.parsing.tokens import read_tokenizer, tokens_of

pytestmark = pytest.mark.networks

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "query", ":", "topic", "warm", "soup", "today"]
VIT = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32, "patch_size": 8}
SWIN = {"embed_dim": 8, "depths": [1], "num_heads": [2], "window_size": 4, "image_size": 32}


def first_token(outputs):
    return outputs.last_hidden_state[0, 0]


def mean_token(outputs):
    return outputs.last_hidden_state[0].mean(dim=0)


@pytest.mark.parametrize(
    ("family", "sizes", "scaling", "embedding"),
    [
        ("Swin", SWIN, {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.4]}, mean_token),
        ("ViT", VIT, {"do_normalize": False, "image_mean": [0.4, 0.5, 0.6]}, first_token),
        (
            "Beit",
            VIT,
            {"do_rescale": False, "do_center_crop": False},
            lambda outputs: outputs.pooler_output[0],
        ),
    ],
)
def test_an_image_is_scaled_and_pooled_as_its_encoder_expects(tmp_path, family, sizes, scaling, embedding):
    import torch
    import transformers

    from truthserum_training.column_models.networks.columns import freeze_images

    torch.manual_seed(0)
    model = getattr(transformers, f"{family}Model")(getattr(transformers, f"{family}Config")(**sizes)).eval()
    model.save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text(json.dumps({"size": 32, **scaling}))
    cell = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)
    processor = transformers.AutoImageProcessor.from_pretrained(tmp_path)
    with torch.no_grad():
        expected = embedding(model(**processor(Image.fromarray(cell), return_tensors="pt")))
    (found,) = Graph(freeze_images(str(tmp_path), [cell])).run(["encoded"], {"cell": cell})
    assert found == pytest.approx(expected.numpy(), abs=1e-3)


def test_an_image_that_is_too_small_for_its_encoder_is_enlarged(tmp_path):
    import torch
    import transformers

    from truthserum_training.column_models.networks.columns import freeze_images

    model = transformers.SwinModel(transformers.SwinConfig(**SWIN)).eval()
    model.save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text('{"size": 32}')
    white = np.full((8, 8, 3), 255, np.uint8)
    (found,) = Graph(freeze_images(str(tmp_path), [white])).run(["encoded"], {"cell": white})
    with torch.no_grad():
        assert found == pytest.approx(mean_token(model(torch.ones(1, 3, 32, 32))).numpy(), abs=1e-3)


def test_an_encoder_that_needs_another_library_is_refused_with_its_name(tmp_path):
    from truthserum_training.column_models.networks.columns import freeze_images

    (tmp_path / "config.json").write_text(
        '{"architecture": "resnet18", "num_classes": 1000, "pretrained_cfg": {}}'
    )
    with pytest.raises(InputError, match=r"cannot be loaded \(.*requires the timm library"):
        freeze_images(str(tmp_path), [np.zeros((8, 8, 3), np.uint8)])


@pytest.mark.parametrize(
    ("folder", "pooling", "prompts", "prefix", "embedding"),
    [
        (
            "plain",
            {"pooling_mode_cls_token": True},
            {"prompts": {"query": "query: "}},
            "",
            lambda states: states[0],
        ),
        (
            "e5-small-v2",
            {"pooling_mode_mean_tokens": True},
            {},
            "query: ",
            lambda states: states.mean(axis=0),
        ),
        (
            "prompted",
            {"pooling_mode": ["lasttoken", "max", "weightedmean"], "include_prompt": False},
            {"prompts": {"sort": "topic: "}, "default_prompt_name": "sort"},
            "topic: ",
            lambda states: [*states[-1], *states[3:].max(axis=0), *np.average(states[3:], 0, [4, 5, 6, 7])],
        ),
    ],
)
def test_a_text_gets_its_encoders_prefix_and_pooling(tmp_path, folder, pooling, prompts, prefix, embedding):
    import torch
    import transformers

    from truthserum_training.column_models.networks.columns import freeze_texts

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    model = transformers.BertModel(transformers.BertConfig(vocab_size=len(WORDS), **sizes)).eval()
    tokenizer = transformers.BertTokenizer({word: number for number, word in enumerate(WORDS)})
    model.save_pretrained(folder := tmp_path / folder)
    tokenizer.save_pretrained(folder)
    (folder / "1_Pooling").mkdir()
    for file, content in {
        "modules.json": [{"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"}],
        "1_Pooling/config.json": pooling,
        "config_sentence_transformers.json": prompts,
    }.items():
        (folder / file).write_text(json.dumps(content))
    with torch.no_grad():
        states = model(**tokenizer(f"{prefix}Warm soup today", return_tensors="pt")).last_hidden_state[0]
    graph, stored = freeze_texts(str(folder), ["soup"])
    (found,) = Graph(graph).run(["encoded"], {"cell": tokens_of("Warm soup today", read_tokenizer(stored))})
    assert found == pytest.approx(embedding(states.numpy()), abs=1e-4)
