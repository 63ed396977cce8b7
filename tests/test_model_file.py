import json
import zipfile

import numpy as np
import pandas as pd
import pytest
import twins
from sklearn.exceptions import NotFittedError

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
