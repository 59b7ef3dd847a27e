"""Which requests a load sends, and how often each comes up."""

import random
from collections.abc import Callable
from typing import Literal, NamedTuple

Mix = Literal["zipf", "uniform", "distinct"]

#: Fewer requests are drawn for a method whose requests are large, such as a batch.
MOST_BYTES: dict[Mix, int] = {"zipf": 4 * 2**20, "uniform": 4 * 2**20, "distinct": 32 * 2**20}
#: After this many draws in a row that bring nothing new, the model is taken to have no more.
MOST_REPEATS = 200
#: A mix is a sequence this many times as long as its number of different requests, within these bounds.
_TURNS, _SHORTEST, _LONGEST = 100, 10_000, 2_000_000


class Drawn(NamedTuple):
    #: To be sent in order, and round again.
    sequence: list[bytes]
    different: int
    #: Whether the model had too few ids for the number that was asked for.
    exhausted: bool


def draw(
    sample: Callable[[random.Random], bytes],
    mix: Mix,
    count: int,
    seed: int = 0,
    stop: Callable[[], bool] = lambda: False,
) -> Drawn:
    """Up to `count` different requests from `sample`. With `zipf`, the nth comes up 1/n as often as the first."""
    rng, size, repeats = random.Random(seed), 0, 0
    found: dict[bytes, None] = {}
    while len(found) < count and size < MOST_BYTES[mix] and repeats < MOST_REPEATS:
        if (request := sample(rng)) in found:
            repeats += 1
        else:
            found[request], size, repeats = None, size + len(request), 0
        if stop():
            break
    sequence = list(found)
    if mix != "distinct":
        weights = [1 / rank for rank in range(1, len(found) + 1)] if mix == "zipf" else None
        sequence = rng.choices(sequence, weights, k=min(max(_TURNS * len(found), _SHORTEST), _LONGEST))
    return Drawn(sequence, len(found), repeats == MOST_REPEATS)
