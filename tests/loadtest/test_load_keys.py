from collections import Counter

import pytest

from endcap_cli.loadtest.keys import MOST_BYTES, draw


def one_of(count):
    return lambda rng: b"%d" % rng.randrange(count)


def test_zipf_makes_the_nth_request_n_times_rarer_and_uniform_does_not():
    zipf, uniform = (Counter(draw(one_of(10**9), mix, 200).sequence).most_common() for mix in ("zipf", "uniform"))
    assert len(zipf) == len(uniform) == 200
    assert [zipf[0][1] / zipf[rank - 1][1] for rank in (2, 5, 10)] == pytest.approx([2, 5, 10], rel=0.15)
    assert uniform[0][1] < 2 * uniform[-1][1]


def test_distinct_requests_never_repeat_and_a_model_that_runs_out_says_so():
    enough, few = draw(one_of(2000), "distinct", 1000), draw(one_of(30), "distinct", 1000)
    assert (len(enough.sequence), len(set(enough.sequence)), enough.exhausted) == (1000, 1000, False)
    assert (len(few.sequence), few.different, few.exhausted) == (30, 30, True)


def test_a_long_draw_can_be_stopped():
    assert draw(one_of(10**9), "distinct", 10**9, stop=iter([False, False, True]).__next__).different == 3


def test_the_seed_decides_the_draw():
    first, again, other = (draw(one_of(10**9), "zipf", 10, seed) for seed in (1, 1, 2))
    assert first == again != other


def test_large_requests_are_drawn_within_a_limit_on_memory():
    drawn = draw(lambda rng: rng.randbytes(2**20), "uniform", 1000)
    assert (drawn.different, drawn.exhausted) == (MOST_BYTES["uniform"] // 2**20, False)
