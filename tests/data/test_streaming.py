"""`endcap predict` works on a part of its input at a time."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from endcap_services.errors import DataError, InvalidArgumentError
from endcap_services.predictors.ids import IdIndex
from endcap_training.batch import predict_file
from endcap_training.bundles.tasks import BUNDLES
from endcap_training.data import intake, lines, questions
from endcap_training.data.pairs import part_pairs
from endcap_training.data.reader import Reader
from endcap_training.prices.tasks import PRICES
from endcap_training.visits.tasks import PLACES, VISITS
from tests.data.forms import saved


def use_tiny_parts(patch):
    patch.setattr(lines, "MAX_LINE_CHARACTERS", 40)
    patch.setattr(intake, "PART_ROWS", 3)
    patch.setattr(questions, "PART_ROWS", 3)
    patch.setattr(questions, "_STRETCH_LINES", 2)


@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from("abcdefg"), st.sampled_from("xyz")), max_size=40))
def test_groups_are_whole_and_in_order_however_far_apart_their_rows(tmp_path_factory, rows):
    path = saved(tmp_path_factory.mktemp("carts"), "cart,item\n" + "".join(f"{cart},{item}\n" for cart, item in rows))
    expected = {cart: [item for other, item in rows if other == cart] for cart, _ in rows}
    with pytest.MonkeyPatch.context() as patch:
        use_tiny_parts(patch)
        carts = Reader().read_questions(path, BUNDLES.roles).grouped("cart", items=pl.col("item"))
    assert pl.concat(carts).select("cart", "items").rows() == list(expected.items())


def test_parts_stay_small_though_every_group_starts_at_the_top(tmp_path, monkeypatch):
    use_tiny_parts(monkeypatch)
    monkeypatch.setattr(questions, "PART_ROWS", 20)
    path = saved(tmp_path, "cart,item\n" + "".join(f"{n % 10},a\n" for n in range(100)))
    assert max(map(len, Reader().read_questions(path, BUNDLES.roles).grouped("cart"))) == 2


@pytest.mark.parametrize(
    ("task", "content"),
    [
        (
            BUNDLES,
            "cart_id,item_id,customer_id\n" + "".join(f"{n % 7},{1001 + n},{'C1' * (n == 20)}\n" for n in range(30)),
        ),
        (PLACES, "user_id\n" + "".join(f"U{n % 9}\n" for n in range(40))),
        (VISITS, "user_id,business_id\n" + "".join(f"U{n},B{n}\n" for n in range(30))),
        (PRICES, "description,date\n" + "Blue Teapot,01/02/2024\n" * 9 + "Red Mug,25/02/2024\n"),
    ],
    ids=["bundles", "places", "visits", "prices"],
)
def test_the_size_of_the_parts_changes_no_answer(task, content, trained, tmp_path, monkeypatch):
    path = saved(tmp_path, content)
    predict_file(task, trained(task.family), path, tmp_path / "whole.csv")
    use_tiny_parts(monkeypatch)
    assert len(Reader().read_questions(path, task.roles).parts) > 2
    assert predict_file(task, trained(task.family), path, tmp_path / "parts.csv") >= 10
    assert (tmp_path / "parts.csv").read_text() == (tmp_path / "whole.csv").read_text()


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("in/a.csv", "in/a.csv"),
        ("in", "in/out.csv"),
        ("in/*.csv", "in/out.csv"),
        ("in/**/*.csv", "in/a.csv"),
        ("in/a.zip/b.csv", "in/a.zip"),
    ],
)
def test_the_output_is_never_among_the_inputs(source, output, tmp_path):
    saved(tmp_path, "user_id\nU0\n", "in/a.csv")
    with pytest.raises(InvalidArgumentError, match="--output"):
        predict_file(PLACES, tmp_path / "home", tmp_path / source, tmp_path / output)


def test_a_pair_is_parted_where_the_model_knows_the_ids(tmp_path):
    def parted(*pairs):
        path = saved(tmp_path, "\n".join(["userID-businessID,prediction", *pairs]))
        (part,) = Reader().read_questions(path, VISITS.roles).parts
        return list(zip(*part_pairs(part, IdIndex.of(["u-1", "-x", "a", "a-b"]), IdIndex.of(["b-2"])), strict=True))

    assert parted("u-1-b-2", "-x-new-one", "so-new-b-2") == [("u-1", "b-2"), ("-x", "new-one"), ("so-new", "b-2")]
    with pytest.raises(DataError, match="more than one hyphen"):
        parted("a-b-c")


def test_a_name_that_could_act_stays_one_cell_of_text(trained, tmp_path):
    names = ["=HYPERLINK(1)", '<b>Mug</b>, 12"', "two\nlines", "@SUM(1)"]
    pl.DataFrame({"description": names}).write_csv(tmp_path / "names.csv")
    predict_file(PRICES, trained("prices"), tmp_path / "names.csv", tmp_path / "out.csv")
    assert pl.read_csv(tmp_path / "out.csv")["description"].to_list() == ["'" * (n[0] in "=@") + n for n in names]


@pytest.mark.parametrize(
    ("task", "content", "message"),
    [
        (BUNDLES, "cart,item\n" + "".join(f"big,{n}\n" for n in range(2001)), "line 2: the cart 'big' has over 2,000"),
        (PLACES, "user_id\n" + "U0\n" * 50 + "x" * 129, "128 bytes.*line 52"),
    ],
    ids=["cart", "id"],
)
def test_a_question_past_a_limit_is_refused(task, content, message, trained, tmp_path):
    with pytest.raises(DataError, match=message):
        predict_file(task, trained(task.family), saved(tmp_path, content), tmp_path / "out.csv")
    assert not (tmp_path / "out.csv").exists()
