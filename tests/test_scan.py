import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import twins
from pyarrow import parquet

from shardlearn import GeneticKMeans, InputError, scan
from shardlearn.engine import files

X, LABELS = twins.blobs(70_000, 3, 5)
FRAME = pd.DataFrame(X, columns=list("abc"))


def write(frame, path):
    frame.to_parquet(path, row_group_size=9000) if path.suffix == ".parquet" else frame.to_csv(path, index=False)


@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
@pytest.mark.parametrize("fits_in_memory", [True, False])
def test_files_give_the_model_of_the_array(tmp_path, monkeypatch, suffix, fits_in_memory):
    if not fits_in_memory:
        monkeypatch.setattr(files, "MEMORY_BYTES", 1000)
    frame = FRAME.assign(w=np.random.default_rng(0).uniform(0, 2, len(X)))
    write(frame[:50_000], tmp_path / f"part0{suffix}")
    write(frame[:0], tmp_path / f"part1{suffix}")
    write(frame[50_000:][list("wcba")].reset_index(drop=True), tmp_path / f"part2{suffix}")
    model = GeneticKMeans(5, random_state=0).fit(scan(tmp_path / "part*", weight="w"))
    expected = GeneticKMeans(5, random_state=0).fit(FRAME, sample_weight=frame.w)
    np.testing.assert_allclose(model.cluster_centers_, expected.cluster_centers_, rtol=1e-12)
    np.testing.assert_array_equal(model.labels_, expected.labels_)
    np.testing.assert_array_equal(model.predict(scan(tmp_path)), expected.labels_)
    assert list(model.feature_names_in_) == list("abc")


def test_a_column_of_float32_vectors(tmp_path):
    vectors = pa.FixedSizeListArray.from_arrays(pa.array(X[:500].ravel(), pa.float32()), 3)
    parquet.write_table(pa.table({"text": ["t"] * 500, "vector": vectors}), tmp_path / "t.parquet")
    model = GeneticKMeans(5, random_state=0).fit(scan(tmp_path / "t.parquet", features="vector"))
    expected = GeneticKMeans(5, random_state=0).fit(X[:500].astype(np.float32))
    np.testing.assert_array_equal(model.cluster_centers_, expected.cluster_centers_, strict=True)
    np.testing.assert_array_equal(model.predict(scan(tmp_path / "t.parquet")), model.labels_)


def test_columns_left_out_are_named(tmp_path):
    write(FRAME[:50].assign(city="x", y=1.5), tmp_path / "t.csv")
    with pytest.warns(UserWarning, match=r"Left out \(text\): city"):
        model = GeneticKMeans(2).fit(scan(tmp_path / "t.csv", target="y"))
    assert model.n_features_in_ == 3


@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
def test_faults_are_named(tmp_path, suffix):
    path = tmp_path / f"t{suffix}"
    with pytest.raises(InputError, match="No file matches"):
        scan(path)
    write(FRAME[:0], path)
    with pytest.raises(InputError, match="no rows"):
        GeneticKMeans().fit(scan(path))
    write(FRAME[:50].assign(b=[1.0] * 49 + [None]), path)
    with pytest.raises(InputError, match="no column 'z'"):
        scan(path, features=["a", "z"])
    with pytest.raises(InputError, match=r"'b' holds a missing value .* index 49"):
        GeneticKMeans().fit(scan(path))
    with pytest.raises(InputError, match=r"lacks columns .*: z"):
        GeneticKMeans().fit(FRAME[:50].rename(columns={"b": "z"})).predict(scan(path))
