"""How many rows a report looks at."""

import numpy as np

from shardlearn.engine.block import Block
from shardlearn.engine.local import Gathered
from shardlearn.engine.sampling import sample

DRAWN_ROWS = 3000
_VALUES = 2**23


def few_enough(rows: Block) -> Block:
    size = np.clip(_VALUES * len(rows) // max(rows.X.size, 1), 200, DRAWN_ROWS)
    return sample(Gathered(rows), int(size), seed=0x5EED)  # a seed that drew them before would draw them all again
