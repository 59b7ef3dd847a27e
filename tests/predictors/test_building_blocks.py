import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from endcap_services.predictors.ids import UNKNOWN, IdIndex
from endcap_services.predictors.ragged import Texts
from endcap_services.predictors.ranking import Ranking, top_rows
from endcap_services.predictors.text import TextIndex, words_of

ids = st.text("ab7é茶 ", min_size=1, max_size=4)


@given(st.sets(ids), st.lists(ids | st.just("a" * 50)))
def test_an_index_finds_what_a_dict_would(known, asked):
    index, rows = IdIndex.of(known), {text: row for row, text in enumerate(sorted(known))}
    expected = [rows.get(text, UNKNOWN) for text in asked]
    assert index.rows(asked).tolist() == [index.row(text) for text in asked] == expected
    assert index.at(np.arange(len(known))) == sorted(known)


@given(st.lists(st.text()))
def test_texts_come_back_as_they_went_in(texts):
    column = Texts(Texts.pack("names", texts), "names")
    assert [column[row] for row in range(len(column))] == texts


@given(st.lists(st.sampled_from([-np.inf, -1.0, 0.0, 2.5])), st.integers(1, 8))
def test_top_rows_is_a_stable_sort_and_survives_being_bytes(scores, count):
    rows = top_rows(np.array(scores), count)
    assert rows.tolist() == sorted((n for n, s in enumerate(scores) if s > -np.inf), key=lambda n: -scores[n])[:count]
    ranking = Ranking(rows, np.float32(scores)[rows], rows.astype(np.uint8))
    assert all(map(np.array_equal, Ranking.from_bytes(ranking.to_bytes()), ranking))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('T-LIGHT, 7"', ["t", "light", "7"]),
        ("Чайник_２л", ["чайник", "2л"]),
        ("किसान जैम", ["किसान", "जैम"]),
        ("น้ำปลา!", ["น้ําปลา"]),
    ],
)
def test_words_are_whole_in_any_script(text, words):
    assert words_of(text) == words


def test_similarity_is_a_cosine_that_unfamiliar_words_lower():
    index = TextIndex(TextIndex.pack("text", ["Blue Teapot", "Red Teapot", "Чайник", ""]), "text")
    same, related, other_script, empty = index.similarities("blue  TEAPOT")
    assert (same, other_script, empty) == (pytest.approx(1), 0, 0)
    assert 0 < related < index.similarities("Blue Teapot Stand")[0] < same
    assert index.similarities("чайники")[2] > 0


def test_common_terms_can_be_left_out_of_a_search():
    index = TextIndex(TextIndex.pack("text", ["dvd alien", "dvd heat", "dvd up"], max_texts=2), "text")
    assert (index.similarities("dvd heat") > 0).tolist() == [False, True, False]
