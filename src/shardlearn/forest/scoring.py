"""A fitted forest applied to a block: votes, probabilities, and the class of least expected cost."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from shardlearn.engine.block import Block, records
from shardlearn.forest.bagging import row_tags
from shardlearn.forest.binning import Binning
from shardlearn.forest.calibration import Calibration
from shardlearn.forest.out_of_bag import Ballots
from shardlearn.forest.parts import row_folds
from shardlearn.forest.trees import Trees


def label_text(label: object) -> str:
    """The same for a label as a number and as a text file or JSON spells it."""
    return str(label).removesuffix(".0")


@dataclass(frozen=True)
class Forest:
    binning: Binning
    trees: Trees
    classes: int
    seed: int

    def votes(self, block: Block) -> np.ndarray:
        return self.trees.vote(self.binning.apply(block), self.classes)

    def out_of_bag_votes(self, block: Block) -> np.ndarray:
        """For rows of the fit. A common row is scored by as few trees as a rare one, though most parts lack it."""
        folds = row_folds(block.keys, self.seed) if self.binning.levels else None
        return self.trees.vote(self.binning.apply(block, folds), self.classes, row_tags(block.keys, self.seed))

    def ballots(self, block: Block) -> Ballots:
        return Ballots.of(self.out_of_bag_votes(block), block.y, block.weights, row_tags(block.keys, self.seed + 3))

    def is_sound(self) -> bool:
        return self.binning.is_sound() and self.trees.are_sound(len(self.binning.sources), self.classes)


@dataclass(frozen=True)
class Scorer:
    forest: Forest
    calibration: Calibration
    classes: np.ndarray
    costs: np.ndarray | None  # rows are the true class; without them the most votes win, as published
    is_out_of_bag: bool = False

    def votes(self, block: Block) -> np.ndarray:
        return self.forest.out_of_bag_votes(block) if self.is_out_of_bag else self.forest.votes(block)

    def probabilities(self, block: Block) -> np.ndarray:
        return self.calibration.probabilities(self.votes(block))

    def codes(self, block: Block) -> np.ndarray:
        votes = self.votes(block)
        return self.decide(votes, self.calibration.probabilities(votes))

    def decide(self, votes: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        return votes.argmax(axis=1) if self.costs is None else (probabilities @ self.costs).argmin(axis=1)

    def outcomes(self, block: Block) -> Counter[tuple[str, str]]:
        """Rows by their true and their predicted label, as text. The true one may be new."""
        true, labels = pd.factorize(block.y)
        pairs, counts = np.unique(true * len(self.classes) + self.codes(block), return_counts=True)
        known = {label_text(label): str(label) for label in self.classes}
        names = [known.get(label_text(label), str(label)) for label in labels]
        found: Counter[tuple[str, str]] = Counter()
        for row, column, count in zip(*np.divmod(pairs, len(self.classes)), counts.tolist(), strict=True):
            found[names[row], str(self.classes[column])] += count
        return found

    def __call__(self, block: Block) -> np.ndarray:
        votes = self.votes(block)
        probabilities = self.calibration.probabilities(votes)
        prediction = self.classes[self.decide(votes, probabilities)]
        return records(prediction=prediction, probability=probabilities, rawPrediction=votes.astype(np.float64))
