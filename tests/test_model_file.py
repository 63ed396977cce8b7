import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import twins
from sklearn.exceptions import NotFittedError

import shardlearn
from shardlearn import GeneticKMeans, InputError, load, save

X = pd.DataFrame(twins.blobs(60, 2, 3)[0].astype(np.float32), columns=["größe", "b"])


@pytest.fixture
def saved(tmp_path):
    save(GeneticKMeans(3, random_state=0).fit(X), tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members["model.json"])
    change(document)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"model.json": json.dumps(document)}).items():
            archive.writestr(name, content)


def test_a_model_comes_back_whole(saved):
    model, loaded = GeneticKMeans(3, random_state=0).fit(X), load(saved)
    assert vars(loaded).keys() == vars(model).keys()
    for name in vars(model).keys() - {"history_"}:
        np.testing.assert_array_equal(getattr(loaded, name), getattr(model, name), strict=True)
    assert [entry["best"] for entry in loaded.history_] == [entry["best"] for entry in model.history_]
    np.testing.assert_array_equal(loaded.predict(X), model.labels_)


def test_a_newer_file_asks_for_an_upgrade(saved):
    rewrite(saved, lambda document: document.update(format_version=99))
    with pytest.raises(InputError, match=r"version 99.*Upgrade"):
        load(saved)


@pytest.mark.parametrize(
    "change",
    [
        lambda document: document["state"].update(n_features_in_=5),
        lambda document: document["state"].pop("cluster_centers_"),
        lambda document: document["state"].update(predict=1),
        lambda document: document["state"].update(labels_={"record": "os.system", "fields": {}}),
        lambda document: document["parameters"].update(metric="other"),
    ],
)
def test_parts_that_do_not_fit_are_refused(saved, change):
    rewrite(saved, change)
    with pytest.raises(InputError, match="damaged"):
        load(saved)


def test_random_damage_gives_an_error_or_the_same_model(saved):
    whole, labels, rng = saved.read_bytes(), load(saved).predict(X), np.random.default_rng(0)
    for trial in range(300):
        damaged = bytearray(whole)
        damaged[rng.integers(len(whole))] ^= int(rng.integers(1, 256))
        saved.write_bytes(damaged if trial % 3 else whole[: rng.integers(len(whole))])
        try:
            model = load(saved)
        except InputError:
            continue
        np.testing.assert_array_equal(model.predict(X), labels)


def test_a_failed_save_leaves_the_earlier_file(saved):
    earlier, model = saved.read_bytes(), load(saved)
    with pytest.raises(NotFittedError):
        save(GeneticKMeans(), saved)
    model.note_ = object()
    with pytest.raises(TypeError):
        save(model, saved)
    assert saved.read_bytes() == earlier
    assert list(saved.parent.iterdir()) == [saved]


FORMAT_1 = Path(__file__).parent / "format_1"
OUTPUTS = json.loads((FORMAT_1 / "outputs.json").read_text())
ROWS = pd.read_csv(FORMAT_1 / "rows.csv", dtype={"code": str})


def rows_for(model):
    return ROWS.reindex(columns=getattr(model, "feature_names_in_", ROWS.columns))


def apply(model, name):
    return getattr(model, OUTPUTS[name]["method"])(rows_for(model)[:4])


@pytest.mark.parametrize("name", [name for name in shardlearn.__all__ if hasattr(getattr(shardlearn, name), "fit")])
def test_a_model_of_format_1_opens_and_says_the_same(name):
    model = load(FORMAT_1 / f"{name}.shardlearn")
    np.testing.assert_allclose(apply(model, name), OUTPUTS[name]["values"], atol=1e-4)
    assert "shardlearn" in shardlearn.report(model, rows_for(model)).html


def spoiled(members, rng):
    """With one array or one value changed, under checksums that are right."""
    name = rng.choice(list(members)) if rng.random() < 0.6 else "model.json"
    if name == "model.json":
        value = document = json.loads(members[name])
        value = document[rng.choice(["parameters", "state"])]
        while True:
            holder, key = (
                value,
                list(value)[rng.integers(len(value))] if isinstance(value, dict) else rng.integers(len(value)),
            )
            if not (isinstance(value := holder[key], dict | list) and value and rng.random() < 0.8):
                break
        holder[key] = [None, -1, 0, 10**9, 0.5, "x", [], {"array": 0}][rng.integers(8)]
        return members | {name: json.dumps(document)}
    array = np.load(io.BytesIO(members[name]))
    far = np.where(rng.random(array.shape) < 0.3, np.array(rng.choice([-1, 99, 2**30])).astype(array.dtype), array)
    np.save(
        content := io.BytesIO(),
        [array[1:], array[..., :1], array.T, array[None], array.astype(str), far, far][rng.integers(7)],
    )
    return members | {name: content.getvalue()}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", OUTPUTS)
def test_a_model_with_a_wrong_part_is_refused_or_still_runs(tmp_path, name):
    with zipfile.ZipFile(FORMAT_1 / f"{name}.shardlearn") as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    refused = 0
    for seed in range(120):
        with zipfile.ZipFile(tmp_path / "model", "w") as archive:
            for member, content in spoiled(members, np.random.default_rng(seed)).items():
                archive.writestr(member, content)
        try:
            assert len(apply(load(tmp_path / "model"), name)) == 4
        except InputError:
            refused += 1
    assert refused > 20
