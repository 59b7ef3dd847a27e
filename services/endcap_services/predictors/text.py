"""TF-IDF vectors of short texts in any script, computed by the same code in training and in serving.

Terms are stored as hashes in a sorted array, so a vocabulary is memory-mapped like any other part of a model.
"""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

_MAX_WORD_LENGTH = 60


class Tfidf:
    """Words and word pairs make up one part of a vector and, if `grams` is set, pieces of words make up the rest.

    Vectors have unit length, counting the terms that the vocabulary lacks, so a dot product is a cosine and an
    unfamiliar text is not very like anything. Thread-safe.
    """

    def __init__(self, arrays: Mapping[str, NDArray[Any]], name: str) -> None:
        self.terms = arrays[f"{name}_terms"]
        self._idf = arrays[f"{name}_idf"]  # One longer than `terms`: the last is for any unknown term.
        self._grams = range(*arrays[f"{name}_grams"].tolist())

    @staticmethod
    def pack(
        name: str, texts: Sequence[str], grams: range = range(3, 5), min_texts: int = 1
    ) -> dict[str, NDArray[Any]]:
        """Learn a vocabulary, as entries for an artifact's arrays. `grams` is the lengths of the pieces of words."""
        _, terms, _ = _count_terms(texts, grams)
        terms, holders = np.unique(terms, return_counts=True)
        common = holders >= min_texts
        idf = 1 + np.log((1 + len(texts)) / (1 + np.append(holders[common], 0)))
        return {
            f"{name}_terms": terms[common],
            f"{name}_idf": idf.astype(np.float32),
            f"{name}_grams": np.array([grams.start, grams.stop]),
        }

    def transform(self, texts: Sequence[str]) -> sparse.csr_array:
        """(texts, terms), float32."""
        rows, columns, weights = self.entries(texts)
        offsets = rows.searchsorted(np.arange(len(texts) + 1)).astype(np.int32)
        return sparse.csr_array((weights, columns, offsets), (len(texts), len(self.terms)))

    def entries(self, texts: Sequence[str]) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float32]]:
        """The rows, columns and values of `transform`, in row order, without the cost of building a matrix."""
        rows, terms, counts = _count_terms(texts, self._grams)
        columns = self.terms.searchsorted(terms)
        known = columns < len(self.terms)
        known[known] = self.terms[columns[known]] == terms[known]
        weights = (1 + np.log(counts)) * self._idf[np.where(known, columns, -1)]
        part = 2 * rows + (terms & 1)
        weights /= np.sqrt(np.bincount(part, weights**2)[part] * (2 if self._grams else 1))
        return rows[known], columns[known].astype(np.int32), weights[known].astype(np.float32)


class TextIndex:
    """Finds how like a new text is to each of a fixed list of texts. Thread-safe."""

    def __init__(self, arrays: Mapping[str, NDArray[Any]], name: str) -> None:
        self.tfidf = Tfidf(arrays, name)
        parts = tuple(arrays[f"{name}_postings_{part}"] for part in ("data", "indices", "indptr"))
        #: (terms, indexed texts)
        self.postings = sparse.csr_array(parts, tuple(arrays[f"{name}_postings_shape"].tolist()))

    @staticmethod
    def pack(
        name: str, texts: Sequence[str], grams: range = range(3, 5), max_texts: int | None = None
    ) -> dict[str, NDArray[Any]]:
        """Terms that more than `max_texts` texts hold add nothing to a similarity, which bounds a search's cost."""
        arrays = Tfidf.pack(name, texts, grams)
        postings = Tfidf(arrays, name).transform(texts).T.tocsr()
        if max_texts:
            holders = np.diff(postings.indptr)
            postings.data[np.repeat(holders > max_texts, holders)] = 0
            postings.eliminate_zeros()
        parts = {part: np.asarray(getattr(postings, part)) for part in ("data", "indices", "indptr", "shape")}
        return arrays | {f"{name}_postings_{part}": array for part, array in parts.items()}

    def similarities(self, text: str) -> NDArray[np.float32]:
        """(indexed texts,) cosines, from 0 to 1."""
        _, columns, weights = self.tfidf.entries([text])
        return np.asarray(weights @ self.postings[columns], np.float32)


class _WordCharacters(dict[int, int]):
    """For `str.translate`: all but letters, digits and marks become spaces. Python's `\\w` would cut Hindi or Thai
    words at each vowel mark."""

    def __missing__(self, code: int) -> int:
        return self.setdefault(code, code if unicodedata.category(chr(code))[0] in "LMN" else ord(" "))


_word_characters = _WordCharacters()


def words_of(text: str) -> list[str]:
    return unicodedata.normalize("NFKC", text).casefold().translate(_word_characters).split()


def _count_terms(texts: Sequence[str], grams: range) -> tuple[NDArray[np.int64], NDArray[np.uint32], NDArray[np.int64]]:
    """Each distinct (text, term) and its count, sorted. A term's lowest bit is 1 for a piece of a word."""
    hashes = [np.fromiter(_terms_of(text, grams), np.uint32) for text in texts]
    rows = np.repeat(np.arange(len(texts)), [len(terms) for terms in hashes]).astype(np.int64)
    keys, counts = np.unique(rows << 32 | np.concatenate([np.empty(0, np.uint32), *hashes]), return_counts=True)
    return keys >> 32, keys.astype(np.uint32), counts


def _terms_of(text: str, grams: range) -> Iterator[int]:
    words = [word[:_MAX_WORD_LENGTH] for word in words_of(text)]
    pairs = [crc32(f"{first} {second}".encode()) & ~1 for first, second in pairwise(words)]
    return chain(pairs, *(_word_terms(word, grams) for word in words))


@lru_cache(maxsize=20_000)
def _word_terms(word: str, grams: range) -> tuple[int, ...]:
    padded = f" {word} "
    pieces = (padded[start : start + size] for size in grams for start in range(len(padded) - size + 1))
    return crc32(word.encode()) & ~1, *(crc32(piece.encode()) | 1 for piece in pieces)
