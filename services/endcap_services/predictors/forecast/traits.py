"""What can be said of an item before it sells: its groups, its words and its relatives.

A catalogue item and one that a caller describes get their traits from the same function.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.forecast.periods import Calendar
from endcap_services.predictors.ids import UNKNOWN, IdIndex
from endcap_services.predictors.text import TextIndex, Tfidf, words_of

RELATIVES = 10
#: The most words and word pairs that are kept of a name.
MAX_TERMS = 32
#: The launch period of an item that has not sold.
NEVER = np.iinfo(np.int32).max
#: Names this alike are the same title on another platform, or in another edition.
SIBLING, TWIN = 0.5, 0.75

#: Groups of items that have lags of their own. A `line` is the items of a category that share their first word.
GROUPS = ("category", "type", "first_word", "first_words", "line")

TRAITS = np.dtype(
    [
        ("item", "i4"),
        *((group, "i4") for group in GROUPS),
        ("subtype", "i4"),
        ("words", "i4", MAX_TERMS),
        ("word_weights", "f4", MAX_TERMS),
        # Earlier launches with the most similar names: in any category, and in the item's own.
        ("relatives", "i4", RELATIVES),
        ("relatives_likeness", "f4", RELATIVES),
        ("peers", "i4", RELATIVES),
        ("peers_likeness", "f4", RELATIVES),
        # The categories of the items that may launch with it.
        ("sibling_categories", "i4", RELATIVES),
        ("name_letters", "f4"),
        ("name_words", "f4"),
        ("name_siblings", "f4"),
        ("name_unsold_siblings", "f4"),
        ("name_unsold_twins", "f4"),
        ("name_unsold_elsewhere", "f4"),
        ("name_unsold_namesakes", "f4"),
    ]
)


def name_keys(words: list[str], category: int) -> dict[str, str]:
    """The name's key in each group that names define."""
    first, second = (word[:20] for word in [*words, "", ""][:2])
    return {"first_word": first, "first_words": f"{first} {second}", "line": f"{category} {first}"}


def title_first(words: list[str]) -> str:
    """The text that names are compared by. Repeats add weight to the start, where a name has its title or brand."""
    return " ".join([*words[:2], *words[:2], *words[:4], *words])


def peer_decay(calendar: Calendar) -> float:
    """What is left of a peer's likeness after each period. It halves in two years."""
    return float(0.5 ** (1 / (2 * calendar.year)))


class Describer:
    """Safe to call from many threads."""

    def __init__(self, arrays: Mapping[str, NDArray[Any]], launches: NDArray[np.int32], decay: float) -> None:
        """`launches` is (items,): the period of each item's first sale. A peer fades by `decay` a period."""
        self._arrays = arrays
        self._launches = launches
        self._decay = decay
        self._names = TextIndex(arrays, "titles")
        self._words = Tfidf(arrays, "words")
        self._keys = {group: IdIndex(arrays[f"{group}_keys"]) for group in name_keys([], 0)}

    def likeliest_category(self, name: str) -> int:
        """The category of the item with the most similar name, or UNKNOWN."""
        likeness = self._names.similarities(title_first(words_of(name)))
        return int(self._arrays["item_category"][likeness.argmax()]) if likeness.any() else UNKNOWN

    def describe(self, name: str, category: int, launch: int, item: int = UNKNOWN) -> NDArray[Any]:
        """(1,) The TRAITS of an item that launches in period `launch`. Only earlier sales have a say."""
        words = words_of(name)
        traits = np.zeros(1, TRAITS)
        traits["item"], traits["category"] = item, category
        traits["type"] = self._arrays["category_type"][category]
        traits["subtype"] = self._arrays["category_subtype"][category]
        for group, key in name_keys(words, category).items():
            traits[group] = self._keys[group].row(key)
        traits["name_letters"], traits["name_words"] = len(name), len(words)
        traits["relatives"] = traits["peers"] = traits["words"] = traits["sibling_categories"] = UNKNOWN
        # An item that was on sale when the history starts has no launch to explain.
        if words and launch > 0:
            self._add_words(traits[0], name)
            self._add_relatives(traits[0], self._names.similarities(title_first(words)), launch)
        return traits

    def _add_words(self, traits: Any, name: str) -> None:
        _, terms, weights = (part[:MAX_TERMS] for part in self._words.entries([name]))
        traits["words"][: len(terms)], traits["word_weights"][: len(terms)] = terms, weights

    def _add_relatives(self, traits: Any, likeness: NDArray[Any], launch: int) -> None:
        if traits["item"] != UNKNOWN:
            likeness[traits["item"]] = 0
        others = np.flatnonzero(likeness > 0.02)
        # An item that only the sales name was not known of before it sold.
        others = others[self._arrays["item_listed"][others] | (self._launches[others] < launch)]
        likeness, launches = likeness[others], self._launches[others]
        earlier = launches < launch
        same_category = self._arrays["item_category"][others] == traits["category"]
        _keep_closest(traits, "relatives", others[earlier], likeness[earlier])
        peer = earlier & same_category & (launches > 0)
        _keep_closest(traits, "peers", others[peer], likeness[peer] * self._decay ** (launch - launches[peer]))

        unsold_sibling = (likeness > SIBLING) & ~earlier
        namesake = self._arrays["item_first_words"][others] == traits["first_words"]
        categories = np.unique(self._arrays["item_category"][others[unsold_sibling]])[:RELATIVES]
        traits["sibling_categories"][: len(categories)] = categories
        traits["name_siblings"] = np.count_nonzero(likeness > SIBLING)
        traits["name_unsold_siblings"] = np.count_nonzero(unsold_sibling)
        traits["name_unsold_twins"] = np.count_nonzero(unsold_sibling & (likeness > TWIN))
        traits["name_unsold_elsewhere"] = np.count_nonzero(unsold_sibling & ~same_category)
        traits["name_unsold_namesakes"] = np.count_nonzero(namesake & ~earlier)


def _keep_closest(traits: Any, field: str, items: NDArray[np.intp], likeness: NDArray[Any]) -> None:
    if len(items) > RELATIVES:
        close = likeness >= np.partition(likeness, -RELATIVES)[-RELATIVES]
        items, likeness = items[close], likeness[close]
    order = np.argsort(-likeness, kind="stable")[:RELATIVES]
    traits[field][: len(order)] = items[order]
    traits[f"{field}_likeness"][: len(order)] = likeness[order]
