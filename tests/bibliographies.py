"""Made-up records on known topics."""

import numpy as np
import pandas as pd

LATIN, CYRILLIC = "bcdfghklmnprstvz aeiou", "бвгдклмнпрст аеиоу"
CHINESE = " ".join(["".join(map(chr, range(0x4E00, 0x4F00)))] * 2)


def made_up(records=120, topics=3, letters=LATIN, seed=0):
    """Each topic has words, keywords and authors of its own, and all share some common words."""
    rng, (consonants, vowels) = np.random.default_rng(seed), letters.split()
    joint = "" if letters == CHINESE else " "

    def coin(count):
        syllables = 1 if letters == CHINESE else 4
        return [
            "".join(rng.choice([*consonants]) + rng.choice([*vowels]) for _ in range(syllables)) for _ in range(count)
        ]

    common, own = coin(60), [(coin(25), coin(6), coin(8)) for _ in range(topics)]

    def record(topic):
        words, keywords, names = own[topic]
        return {
            "title": joint.join([*rng.choice(words, 4), *rng.choice(common, 2)]),
            "authors": [f"{name.title()}, A." for name in rng.choice(names, 2, replace=False)],
            "keywords": rng.choice(keywords, 3, replace=False).tolist(),
            "abstract": joint.join(rng.permutation([*rng.choice(words, 12), *rng.choice(common, 18)])),
            "year": int(rng.integers(2000, 2020)),
        }

    labels = np.arange(records) % topics
    return pd.DataFrame(map(record, labels)), labels
