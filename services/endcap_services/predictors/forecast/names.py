"""Product names as words and letter groups, in any script, and the search for names that are alike."""

import math
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.ids import UNKNOWN, IdIndex
from endcap_services.predictors.ragged import Ragged

MAX_WORDS = 16
MAX_WORD_LETTERS = 20


@lru_cache(maxsize=8192)
def _letter_or_space(character: str) -> str:
    # Not `\w`, which would split Indic and Thai words at their vowel marks.
    return character if unicodedata.category(character)[0] in "LMN" else " "


def words_of(name: str) -> list[str]:
    """The name's first words, without case or punctuation."""
    text = "".join(map(_letter_or_space, unicodedata.normalize("NFKC", name).casefold()))
    return [word[:MAX_WORD_LETTERS] for word in text.split()[:MAX_WORDS]]


def grams_of(words: list[str]) -> dict[str, float]:
    """Runs of three letters, or of two in Chinese, Japanese and Korean, each with a weight.

    Early words weigh most, because a name starts with its title or brand and ends with its edition or size.
    """
    grams: dict[str, float] = {}
    for position, word in enumerate(words):
        size = 2 if unicodedata.east_asian_width(word[0]) == "W" else 3
        padded = f"<{word}>"
        for start in range(len(padded) - size + 1):
            grams.setdefault(padded[start : start + size], 1 / (1 + position / 3))
    return grams


class NameIndex:
    """An inverted index from letter groups to the catalogue's items."""

    def __init__(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self._grams = IdIndex(arrays["grams"])
        self._rarity = arrays["gram_rarity"]
        self._items = Ragged(arrays, "gram_items")
        self._weights = Ragged(arrays, "gram_weights")
        self._size = len(arrays["item_ids"])

    def similarities(self, words: list[str]) -> NDArray[np.float64]:
        """(items,) The TF-IDF cosine between this name and each item's."""
        grams = grams_of(words)
        items, products, square = [np.empty(0, np.int32)], [np.empty(0, np.float32)], 0.0
        for row, weight in zip(self._grams.rows(list(grams)).tolist(), grams.values(), strict=True):
            weight *= math.log(1 + self._size) if row == UNKNOWN else float(self._rarity[row])
            square += weight * weight
            if row != UNKNOWN:
                items.append(self._items[row])
                products.append(self._weights[row] * weight)
        return np.bincount(np.concatenate(items), np.concatenate(products), self._size) / math.sqrt(square or 1)
