"""PyTorch is imported inside the tests, so that this file can be collected without it."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from truthserum.errors import InputError

pytestmark = pytest.mark.networks

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "red", "green", "blue", "rot", "gruen", "blau"]


class StoppedError(Exception):
    pass


def image_training(settler="surprisingly_popular", classes=2):
    import torch

    from truthserum_training.column_models.networks.images import MIXMATCH, ImageNetwork, ImageViews
    from truthserum_training.column_models.networks.training import Trainer

    torch.manual_seed(0)
    cells = np.random.default_rng(0).integers(256, size=(16, 8, 8, 3), dtype=np.uint8)
    views = ImageViews(cells, torch.device("cpu"), mirror=True)
    recipe, labels = replace(MIXMATCH, labelled_batch=4), np.arange(10) % 2
    settings = {"classes": classes, "settler": settler, "steps": 25, "seed": 0}
    return Trainer(ImageNetwork(classes), views, labels, np.arange(10, 16), recipe, **settings)


def test_a_stopped_run_goes_on_from_its_checkpoint_to_the_same_network(tmp_path, monkeypatch):
    from truthserum_training.column_models.networks import checkpoints

    def stop(done, _total):
        if done == 14:
            raise StoppedError

    whole, resumed, steps = image_training(), image_training(), []
    whole.run(checkpoints.TrainingState(None), lambda *_: None)
    monkeypatch.setattr(checkpoints, "_SECONDS_APART", 0)
    with pytest.raises(StoppedError):
        image_training().run(checkpoints.TrainingState(tmp_path / "run.pt"), stop)
    resumed.run(checkpoints.TrainingState(tmp_path / "run.pt"), lambda done, _total: steps.append(done))
    assert steps == list(range(10, 26))
    assert np.array_equal(resumed.answers(np.arange(16))[1], whole.answers(np.arange(16))[1])


def test_a_view_of_an_image_is_a_small_shift_and_mirrored_only_if_allowed():
    import torch

    from truthserum_training.column_models.networks.images import ImageViews

    ramp = np.broadcast_to(np.arange(32, dtype=np.uint8)[None, :, None], (32, 32, 3))
    torch.manual_seed(0)
    for mirror, middles in ((False, {1}), (True, {-1, 1})):
        views = ImageViews([ramp], torch.device("cpu"), mirror=mirror).view(
            torch.zeros(200, dtype=torch.long)
        )
        rows = views[:, 0, :, 0].numpy().astype(int)
        assert set(rows[:, 16] - rows[:, 15]) == middles
        assert set(np.minimum(rows[:, 15], rows[:, 16])) == set(range(11, 20))


def small_tokenizer(folder):
    from transformers import BertTokenizer

    tokenizer = BertTokenizer(vocab={word: number for number, word in enumerate(WORDS)})
    tokenizer.save_pretrained(folder)
    return tokenizer


def test_an_encoder_from_a_folder_blends_hidden_states_and_ignores_padding(tmp_path):
    import torch
    from transformers import BertConfig, BertModel

    from truthserum_training.column_models.networks.parts import MixUp
    from truthserum_training.column_models.networks.text import TextNetwork, TextViews

    small_tokenizer(tmp_path)
    sizes = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 8}
    BertModel(BertConfig(vocab_size=len(WORDS), **sizes)).save_pretrained(tmp_path)
    network = TextNetwork(str(tmp_path), 2).eval().requires_grad_(False)
    views = TextViews(["red", "blue", "red green blue"], [], network.tokenizer, torch.device("cpu"))
    red, blue = network(short := views.plain(torch.arange(2)))
    blend = network(short, MixUp(torch.tensor([1, 0]), torch.tensor([0.75, 1.0])))
    assert not torch.allclose(red, blue, atol=0.01)
    assert torch.allclose(blend, torch.stack([0.75 * red + 0.25 * blue, blue]), atol=1e-5)
    assert torch.allclose(network(views.plain(torch.arange(3)))[0], red, atol=1e-5)


def test_a_folder_with_no_model_is_refused_by_name(tmp_path):
    from truthserum_training.column_models.networks.text import TextNetwork

    with pytest.raises(InputError, match=r"cannot be loaded .* give --text-encoder"):
        TextNetwork(str(tmp_path), 2)


def taught_translator(folder, dictionary):
    """A real Marian model that knows a few words."""
    import torch
    from transformers import MarianConfig, MarianMTModel

    tokenizer, sizes = small_tokenizer(folder), {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    sizes = {f"{half}_{name}": size for half in ("encoder", "decoder") for name, size in sizes.items()}
    tokens = {"pad_token_id": 0, "decoder_start_token_id": 0, "eos_token_id": 3, "forced_eos_token_id": 3}
    torch.manual_seed(0)
    config = MarianConfig(vocab_size=len(WORDS), d_model=32, dropout=0.0, init_std=0.3, **sizes, **tokens)
    model = MarianMTModel(config)
    inputs = tokenizer(list(dictionary), return_tensors="pt")["input_ids"]
    labels = tokenizer(list(dictionary.values()), return_tensors="pt")["input_ids"][:, 1:].contiguous()
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(100):
        (loss := model(inputs, labels=labels).loss).backward()
        optimiser.step()
        optimiser.zero_grad()
    assert loss.item() < 0.01
    model.save_pretrained(folder)
    return str(folder)


def test_back_translation_goes_out_and_back_and_is_not_done_twice(tmp_path):
    from truthserum_training.column_models.networks.checkpoints import TrainingState
    from truthserum_training.column_models.networks.translation import back_translated

    out = taught_translator(tmp_path / "out", {"red": "rot", "green": "gruen", "blue": "blau"})
    back = taught_translator(tmp_path / "back", {"rot": "red", "gruen": "blue", "blau": "blue"})
    settings = {
        "views": 2,
        "seed": 0,
        "checkpoint": TrainingState(tmp_path / "t.pt"),
        "on_text": lambda *_: None,
    }
    for translators in ([(out, back)], [("never loaded", "again")]):
        assert back_translated(["red", "green", ""], translators, **settings) == [["red", "blue", ""]] * 2


def test_guesses_count_less_only_beyond_ten_classes(tmp_path):
    from truthserum_training.column_models.networks.checkpoints import TrainingState

    def last_weight(classes):
        training = image_training(classes=classes)
        training.loss = Mock(wraps=training.loss)
        training.run(TrainingState(tmp_path / f"{classes}.pt"), lambda *_: None)
        return training.loss.call_args.args[-1]

    two, ten, hundred = map(last_weight, (2, 10, 100))
    assert two == ten > 0
    assert hundred == pytest.approx(ten / 10)
