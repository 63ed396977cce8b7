"""The classes of a target of labels."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from shardlearn.engine.block import Block
from shardlearn.engine.shards import Shards
from shardlearn.errors import InputError

MOST_CLASSES = 2000


@dataclass(frozen=True)
class Classes:
    labels: np.ndarray  # sorted
    rows: np.ndarray
    mass: np.ndarray

    def encode(self, block: Block) -> Block:
        """Labels as positions in `labels`. A row of any other label has no weight, and gets some position."""
        if block.y.dtype.kind in "biuf":
            codes = np.minimum(np.searchsorted(self.labels, block.y), len(self.labels) - 1)
        else:
            places, present = pd.factorize(block.y)
            codes = np.maximum(pd.Index(self.labels, dtype=object).get_indexer(pd.Index(present, dtype=object)), 0)[
                places
            ]
        return replace(block, y=codes)


def count_classes(shards: Shards) -> Classes:
    """One pass. A class whose rows all have weight zero is no class."""
    found = shards.aggregate(block_classes, _merge)
    is_real = found.mass > 0
    classes = Classes(found.labels[is_real], found.rows[is_real], found.mass[is_real])
    if len(classes.labels) < 2:
        shards.census.checked()
        raise InputError(f"The target has only one class, {classes.labels.tolist()[0]!r}. At least two are needed.")
    return classes


def block_classes(block: Block) -> Classes:
    codes, labels = pd.factorize(block.y)
    if (codes < 0).any():
        raise InputError("The target has a missing label (NaN or null). Fill it in, or leave out those rows.")
    labels = labels.astype(block.y.dtype, copy=False)
    return _checked(Classes(labels, np.bincount(codes), np.bincount(codes, block.weights)))


def _merge(left: Classes, right: Classes) -> Classes:
    labels, codes = np.unique(np.concatenate([left.labels, right.labels]), return_inverse=True)
    rows, mass = (np.bincount(codes, np.append(getattr(left, n), getattr(right, n))) for n in ("rows", "mass"))
    return _checked(Classes(labels, rows.astype(np.int64), mass))


def _checked(classes: Classes) -> Classes:
    """Sorted, and few enough to be classes."""
    labels = classes.labels
    is_text = labels.dtype.kind not in "biuf"
    # Text that is all numbers, and many of them, is a measurement that was read from a text file.
    numbers = pd.to_numeric(labels, errors="coerce") if is_text and len(labels) > 20 else labels
    if numbers.dtype.kind == "f" and not np.isnan(numbers).any() and (numbers != np.round(numbers)).any():
        raise InputError("The target is continuous, and classes are needed. Cut it into classes, or name another.")
    if len(labels) > MOST_CLASSES or (numbers.dtype.kind == "f" and np.isinf(numbers).any()):
        raise InputError(f"The target is continuous or has over {MOST_CLASSES:,} classes. Group its values into fewer.")
    try:
        order = np.argsort(labels)
    except TypeError:
        raise InputError("The target mixes text and numbers. Make all labels one or the other.") from None
    return Classes(labels[order], classes.rows[order], classes.mass[order])
