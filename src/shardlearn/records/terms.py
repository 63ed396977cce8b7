"""Records as counts of terms, and the words that set each cluster apart."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from shardlearn.records.comparisons import field_items
from shardlearn.records.items import from_lists, without, words

_STEM = 6  # letters: crude, but the same in every language that inflects at the end
_WRITTEN = ("title", "abstract", "keywords")
_NAMED = ("keywords", "authors", "series", "udc")
_SHOWN = 10


class Terms:
    """A word is a term, and so is its stem, as `stem~`. So is a whole keyword, author or code, as `field:item`."""

    def __init__(self, fields: pa.Table) -> None:
        self._records = len(fields)
        cells = {name: fields[name].combine_chunks() for name in fields.column_names}
        keywords = pc.binary_join(cells["keywords"], pa.scalar(" ", pa.large_string()))
        self._words = words(pa.concat_arrays([cells["title"], cells["abstract"], keywords]))
        self._spellings = from_lists(_word_and_stem(self._words.levels))
        self._named = {field: field_items(field, cells[field]) for field in _NAMED}
        marked = [pc.binary_join_element_wise(field, own.levels, ":") for field, own in self._named.items()]
        self.levels = pa.concat_arrays([self._spellings.levels, *marked])

    def counts(self, weights: Mapping[str, float]) -> Any:
        """CSR (records, levels), in which an occurrence counts as its field's weight."""
        pooling = sparse.hstack([sparse.eye_array(self._records) * weights[field] for field in _WRITTEN], format="csr")
        written = pooling.astype(np.float32) @ self._words.matrix @ self._spellings.matrix
        named = [
            own.matrix @ sparse.eye_array(len(own.levels), dtype=np.float32) * weights[f]
            for f, own in self._named.items()
        ]
        return sparse.hstack([written, *named], format="csr", dtype=np.float32)

    def distinguishing(self, labels: np.ndarray, clusters: int) -> list[list[str]]:
        """For each cluster, the words that are common in its records and rare in the others, one for a stem."""
        is_word = pc.match_substring_regex(self._words.levels, r"^\pL.{2}|^[^\x00-\x{2e7f}]{2}")
        shown = np.flatnonzero(pc.and_not(is_word, _are_stop_words(self._words.levels)).to_numpy(False))
        pooling = sparse.hstack([sparse.eye_array(self._records, dtype=np.float32)] * len(_WRITTEN), format="csr")
        members = sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))), (clusters, len(labels)))
        holds = pooling @ self._words.matrix
        holds.data[:] = 1
        inside = (members @ holds)[:, shown]
        everywhere, sizes, found = inside.sum(axis=0), members.sum(axis=1), []
        for cluster, size in enumerate(sizes):
            own = inside[[cluster]]
            share, elsewhere = own.data / size, (everywhere[own.indices] - own.data + 1) / (len(labels) - size + 2)
            scores = share * np.log(share / elsewhere) if clusters > 1 else share
            best = [j for j in np.lexsort((own.indices, -scores))[: 4 * _SHOWN] if scores[j] > 0]
            candidates = self._words.levels.take(pa.array(shown[own.indices[best]], pa.int64())).to_pylist()
            firsts = {word.removesuffix("s")[:_STEM]: word for word in reversed(candidates)}
            found.append([word for word in candidates if word in firsts.values()][:_SHOWN])
        return found


def _word_and_stem(levels: pa.Array) -> pa.Array:
    """For each word a list: empty for a number, a single letter or an English stop word."""
    is_void = pc.or_(pc.match_substring_regex(levels, r"^(\pN+|[\x00-\x{2e7f}])$"), _are_stop_words(levels))
    stems = pc.binary_join_element_wise(pc.utf8_slice_codeunits(levels, 0, _STEM), "", "~")
    stems = pc.if_else(pc.utf8_is_alpha(levels), stems, levels)
    order = np.arange(2 * len(levels)).reshape(2, -1).T.ravel()
    pairs = pa.ListArray.from_arrays(
        np.arange(0, len(order) + 1, 2, dtype=np.int32), pa.concat_arrays([levels, stems]).take(order)
    )
    return without(pairs, is_void.take(order % max(len(levels), 1)))


def _are_stop_words(levels: pa.Array) -> pa.Array:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS  # every command imports this module, for its models

    return pc.is_in(levels, pa.array(list(ENGLISH_STOP_WORDS)))
