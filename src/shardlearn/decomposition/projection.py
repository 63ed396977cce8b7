"""Fitted components applied to a block."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from shardlearn.engine.block import Block, Matrix, dense, records


@dataclass(frozen=True)
class Affine:
    """(X - origin) @ matrix + offset"""

    origin: np.ndarray
    matrix: np.ndarray
    offset: np.ndarray | float = 0.0
    must_centre: bool = True  # False where the origin is near enough to zero to be subtracted afterwards

    def of(self, X: Matrix) -> np.ndarray:
        if self.must_centre and not sparse.issparse(X):
            return ((X - self.origin) @ self.matrix + self.offset).astype(X.dtype, copy=False)
        matrix = self.matrix.astype(X.dtype, copy=False)
        mapped = X @ matrix if sparse.issparse(X) else matrix.T.dot(X.T).T  # twice as quick where the matrix is slim
        mapped += self.offset - self.origin @ self.matrix
        return mapped


@dataclass(frozen=True)
class Projection:
    scores: Affine
    estimates: Affine  # from the scores to the targets, or for PCA back to X
    classes: np.ndarray | None
    is_supervised: bool

    def transform(self, block: Block) -> np.ndarray:
        return self.scores.of(block.X)

    def predict(self, block: Block) -> np.ndarray:
        return self._decided(self.transform(block))

    def errors(self, block: Block) -> np.ndarray:
        """For each target, the weighted sums of 1, of the squared error, and of two powers of its offset."""
        if not self.is_supervised:
            truth = dense(block.X)
        else:
            truth = block.y if self.classes is None else (block.y[:, None] == self.classes).astype(float)
        offsets = truth - self.estimates.offset
        terms = np.ones_like(offsets), (truth - self.estimates.of(self.transform(block))) ** 2, offsets, offsets**2
        return np.array([block.weights @ term for term in terms])

    def __call__(self, block: Block) -> np.ndarray:
        scores = self.transform(block).astype(np.float64, copy=False)
        return (
            records(output=scores, prediction=self._decided(scores)) if self.is_supervised else records(output=scores)
        )

    def _decided(self, scores: np.ndarray) -> np.ndarray:
        estimates = self.estimates.of(scores)
        if self.classes is not None:
            return self.classes[estimates.argmax(axis=1)]
        return estimates[:, 0] if estimates.shape[1] == 1 else estimates
