"""No rounding that leaves a value's meaning alone may change more than a few labels."""

import numpy as np
import pytest

from tests.support import publish
from truthserum.bundles.levels import looked_up_features
from truthserum.encoding.encoder import Encoder
from truthserum.inference.model import Model
from truthserum.tables import Table
from truthserum_training.dataset.preparing import prepare
from truthserum_training.export.builder import GraphBuilder
from truthserum_training.export.level_effects import write_level_effects
from truthserum_training.options import Options
from truthserum_training.panel import level_effects
from truthserum_training.pipeline.fitting import fit


def as_float32(values):
    return values.astype(np.float32).astype(np.float64)


def to_four_digits(values):
    return np.array([float(f"{value:.4g}") for value in values])


EXACT_ROUNDINGS = [
    as_float32,
    lambda values: values.astype(np.float32).astype(str).astype(np.float64),
    lambda values: values * 0.1 / 0.1 + 1e-7,
]


def samples(seed, scale=1):
    """The sick are measured three times with one result, so a value that was seen before tells the label."""
    random = np.random.default_rng(seed)
    sick = np.arange(600) < 200
    person = random.permutation(np.repeat(np.arange(600), np.where(sick, 3, 1)))
    columns = {
        name: (random.normal(50 + 12 * sick, 10) * scale).round(4 if scale == 1 else 0)[person]
        for name in ("mass", "length", "width")
    }
    noise = random.normal(size=len(person))
    return split(columns | {"noise": noise, "label": np.where(sick[person], "sick", "well")}, 700)


def split(columns, rows):
    parts = slice(rows), slice(rows, None)
    return ({name: cells[part] for name, cells in columns.items()} for part in parts)


def coded(codes, product, random):
    leaning = random.random(len(codes)) < 0.5
    label = np.where(leaning[product] ^ (random.random(len(product)) < 0.1), "kept", "returned")
    return split({"product": codes[product].astype(np.float64), "label": label}, 2500)


def changed(columns, rounding):
    names = columns.keys() - {"label", "noise"}
    return Table.from_columns(columns | {name: rounding(columns[name]) for name in names})


def with_level_effects(training):
    """The encoder that serving would use, and the effects."""
    dataset = prepare(Table.from_columns(training), target="label")
    encoder, features = Encoder(dataset.schema), dataset.encoded.features
    candidates = level_effects.candidates_of(encoder, features)
    effects, _ = level_effects.fit_level_effects(candidates, features, dataset.labels, classes=2, groups=None)
    graph = GraphBuilder()
    write_level_effects(graph, effects, graph.input("features", np.float32, [None, features.shape[1]]))
    return encoder.with_levels(looked_up_features(graph.serialise())), effects


@pytest.fixture
def as_in_format_2(monkeypatch):
    """Its training gave levels to every number."""
    monkeypatch.setattr(level_effects, "may_be_codes", lambda column, features: True)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("scale", [1, 100, 10_000])
def test_measurements_get_no_levels_even_where_they_are_whole_numbers(scale, seed):
    training, _ = samples(seed, scale)
    assert not with_level_effects(training)[1].lookups


@pytest.mark.parametrize("largest", [300, 10**5, 10**9, 10**12])
@pytest.mark.parametrize("popularity", ["even", "uneven", "commonest first"])
def test_codes_keep_their_levels_through_floating_point(largest, popularity):
    random = np.random.default_rng(0)
    codes = np.sort(random.choice(largest, 300, replace=False))
    ranks = {"even": np.zeros(300), "uneven": random.permutation(300), "commonest first": np.arange(300)}
    weights = (ranks[popularity] + 3.0) ** -0.8
    training, fresh = coded(codes, random.choice(300, 3000, p=weights / weights.sum()), random)
    encoder, effects = with_level_effects(training)
    expected = effects.added_to(encoder.encode_table(Table.from_columns(fresh)).features)
    assert ((expected[:, 1] > 0) == (fresh["label"] == encoder.schema.classes[1])).mean() > 0.8
    for rounding in EXACT_ROUNDINGS:
        encoded = encoder.encode_table(changed(fresh, rounding))
        assert (effects.added_to(encoded.features)[:, 1:] == expected[:, 1:]).all()
        assert not any(encoded.warnings)


@pytest.mark.parametrize(("first", "step"), [(1, 1000), (500_000_001, 2)])
def test_a_new_code_is_not_taken_for_its_neighbour(first, step):
    random = np.random.default_rng(0)
    training, _ = coded(first + np.arange(300) * step, random.integers(300, size=3000), random)
    encoder, effects = with_level_effects(training)
    rows = [{"product": first + 5 * step}, {"product": first + 5 * step + 1}]
    known, new = effects.added_to(encoder.encode_rows(rows).features)
    assert known[1:].any()
    assert not new[1:].any()


@pytest.mark.usefixtures("as_in_format_2")
def test_levels_of_decimals_survive_float32_and_refer_rows_that_were_rounded():
    training, fresh = samples(0)
    encoder, effects = with_level_effects(training)
    exact = encoder.encode_table(Table.from_columns(fresh))
    assert exact.unfamiliar.mean() < 0.15
    cast = encoder.encode_table(changed(fresh, as_float32))
    assert effects.added_to(exact.features)[:, 4:].any()
    assert (effects.added_to(cast.features)[:, 4:] == effects.added_to(exact.features)[:, 4:]).all()
    for rounding in (lambda values: values.round(3), to_four_digits):
        rounded = encoder.encode_table(changed(fresh, rounding))
        assert rounded.unfamiliar.mean() > 0.98
        [warning] = rounded.warnings[rounded.unfamiliar.argmax()]
        assert (warning.code, warning.column in training) == ("rounded", True)
        assert "train it again" in warning.message
    leading = encoder.features[effects.lookups[0].columns[0][0].features.start].column
    one_rounded = Table.from_columns(fresh | {leading: fresh[leading].round(2)})
    assert encoder.encode_table(one_rounded).unfamiliar.mean() > 0.95


def trained(training, folder):
    bundle = fit(prepare(Table.from_columns(training), target="label"), Options(jobs=1)).bundle
    return Model.load(folder / "model" / str(publish(bundle, folder, "model")))


def decided(model, table):
    return model.decide(model.encoder.encode_table(table))


@pytest.mark.slow
@pytest.mark.parametrize("scale", [1, 10_000])
def test_rounding_changes_few_labels(scale, tmp_path):
    training, fresh = samples(0, scale)
    model = trained(training, tmp_path)
    exact = decided(model, Table.from_columns(fresh))
    for rounding in (*EXACT_ROUNDINGS, to_four_digits, lambda values: (values / scale).round(3) * scale):
        decisions = decided(model, changed(fresh, rounding))
        assert (decisions.label != exact.label).sum() <= 3
        assert not decisions.referred.any()


@pytest.mark.slow
@pytest.mark.usefixtures("as_in_format_2")
def test_a_bundle_with_levels_of_decimals_opens_and_is_never_silently_misled(tmp_path):
    training, fresh = samples(0)
    model = trained(training, tmp_path)
    exact = decided(model, Table.from_columns(fresh))
    assert (decided(model, changed(fresh, as_float32)).label == exact.label).all()
    rounded = decided(model, changed(fresh, to_four_digits))
    misled = rounded.label != exact.label
    assert misled.sum() > 10
    assert rounded.referred[misled].all()
