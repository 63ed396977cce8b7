"""Models on disk: a zip of one JSON document and `.npy` arrays. It holds no pickle, and loading runs no code."""

import io
import json
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

import numpy as np
from numba.core.errors import NumbaError
from sklearn.utils.validation import check_is_fitted

import shardlearn
from shardlearn.atomic import replacing
from shardlearn.engine.preparation import Preparation
from shardlearn.errors import InputError
from shardlearn.estimator import ShardedEstimator, fitted_state
from shardlearn.forest.binning import Binning
from shardlearn.forest.calibration import Calibration
from shardlearn.forest.levels import Levels
from shardlearn.forest.scoring import Forest
from shardlearn.forest.trees import Nodes, Trees
from shardlearn.records.genes import Genome
from shardlearn.records.measure import Measure
from shardlearn.records.topics import Projection, Smoothing
from shardlearn.tables.paths import PathLike

FORMAT_VERSION = 1

_DOCUMENT = "model.json"
_ESTIMATORS = (
    "AntColonyClustering",
    "CostSensitiveForest",
    "FrisTax",
    "GeneticKMeans",
    "OrthonormalizedPLS",
    "RecordClustering",
    "RegularizedCCA",
    "RegularizedPCA",
)
_RECORDS = {
    record.__name__: record
    for record in (
        Preparation,
        Forest,
        Binning,
        Levels,
        Trees,
        Nodes,
        Calibration,
        Measure,
        Genome,
        Projection,
        Smoothing,
    )
}
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError),
    *(ValueError, TypeError, LookupError, AttributeError, ArithmeticError, NumbaError),
)


def save(model: ShardedEstimator, path: PathLike) -> None:
    """Write a fitted model. An earlier file at `path` stays whole unless this succeeds."""
    with replacing(Path(path)) as draft, draft.open("wb") as file:
        write_model(model, file)


def load(path: PathLike) -> Any:
    """Read a model that `save` or the command line wrote."""
    if not Path(path).is_file():
        raise InputError(f"There is no model file {path}. A fit writes model.shardlearn into its --out folder.")
    with Path(path).open("rb") as file:
        return read_model(file, str(path))


def write_model(model: ShardedEstimator, file: IO[bytes]) -> None:
    name = type(model).__name__
    if name not in _ESTIMATORS:
        raise InputError(f"Only shardlearn's own estimators can be saved, and this is a {name}. Save its steps singly.")
    check_is_fitted(model)
    arrays: list[np.ndarray] = []
    document = {
        "format": "shardlearn",
        "format_version": FORMAT_VERSION,
        "written_by": shardlearn.__version__,
        "estimator": name,
        "parameters": {key: _encode(value, arrays) for key, value in model.get_params(deep=False).items()},
        "state": {key: _encode(value, arrays) for key, value in fitted_state(model).items()},
    }
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_DOCUMENT, json.dumps(document))
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_model(file: IO[bytes], name: str) -> Any:
    try:
        with zipfile.ZipFile(file) as archive:
            document = json.loads(archive.read(_DOCUMENT))
            is_newer = document["format_version"] > FORMAT_VERSION or document["estimator"] not in _ESTIMATORS
            if not is_newer:
                return _build(document, archive)
    except _DAMAGE as error:
        raise InputError(f"{name} is damaged, or is not a shardlearn model ({error}). Copy or fit it again.") from None
    raise InputError(
        f"{name} holds a {document['estimator']!r} in format version {document['format_version']}, which is newer "
        f"than shardlearn {shardlearn.__version__} can read. Upgrade shardlearn."
    )


def _build(document: dict[str, Any], archive: zipfile.ZipFile) -> ShardedEstimator:
    parameters = {key: _decode(value, archive) for key, value in document["parameters"].items()}
    model = getattr(shardlearn, document["estimator"])(**parameters)
    vars(model).update({key: _decode(value, archive) for key, value in document["state"].items()})
    model._check_parameters()
    if set(fitted_state(model)) != set(document["state"]) or not model._fits_together():
        raise ValueError("its parts do not fit together")
    model._rehearse()
    return model


def _encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """JSON, in which an object is always a tag for a value that JSON lacks."""
    match value:
        case np.ndarray() if value.dtype == object:
            return {"objects": _encode(value.tolist(), arrays)}
        case np.ndarray():
            arrays.append(value)
            return {"array": len(arrays) - 1}
        case np.generic():
            return value.item()
        case _ if type(value) in _RECORDS.values():
            members = {name: _encode(getattr(value, name), arrays) for name in value.__match_args__}
            return {"record": type(value).__name__, "fields": members}
        case _ if hasattr(value, "__array__"):
            return _encode(np.asarray(value), arrays)
        case list() | tuple() | range():
            return [_encode(item, arrays) for item in value]
        case dict():
            return {"pairs": _encode(list(value.items()), arrays)}
        case np.random.RandomState() | np.random.Generator():
            return None  # its state has moved on since the fit, so it could not repeat it
    return value


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    match value:
        case {"objects": items}:
            return np.array(items, object)
        case {"array": number}:
            # Read whole, so that the zip's checksum is verified before NumPy believes the header.
            return np.load(io.BytesIO(archive.read(f"{number}.npy")), allow_pickle=False)
        case {"pairs": pairs}:
            return dict(_decode(pairs, archive))
        case {"record": name, "fields": members}:
            return _RECORDS[name](**{key: _decode(member, archive) for key, member in members.items()})
        case list():
            return [_decode(item, archive) for item in value]
    return value
