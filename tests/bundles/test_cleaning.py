import random
import re
from collections import Counter

import polars as pl
import pytest

from endcap_services.errors import DataError
from endcap_training.bundles.charges import is_charge
from endcap_training.bundles.products import describe_products
from endcap_training.bundles.transactions import read_transactions
from endcap_training.data.reader import Reader
from tests.bundles.shops import read

HEADER = "order,item,quantity,price,customer,time,description"
CHARGES = """
    POSTAGE; Next Day Carriage; Bank Charges; AMAZON FEE; Manual; Adjust bad debt; Gift Voucher £20.00;
    $25 Acme Gift Card; eGift Card; Shipping to Germany; Shipping (zone 2); Delivery - Express;
    Shipping & Handling; Sales Tax; Tip; 10% Discount; Versandkosten; Frais de port; Доставка; Bottle deposit;
    Free shipping; Service charge;
"""
PRODUCTS = """
    FRENCH CARRIAGE LANTERN; Baby Carriage; EASTER EGG HUNT START POST; Quick Charge Cable;
    Manual Coffee Grinder; Coffee; Fromage frais; Post Card; Shipping Bag; The Courier; Blue Mug 20% Discount;
    Mug with free shipping; Blue Mug - Free Shipping; Blue Mug FREE SHIPPING; Shipping Labels;
    Postage Stamp Album; Birthday Gift Card; Tea Service; Felt Tip; Manual for the X200; Delivery Van Toy;
    Post-it Notes; Bag; 12345;
"""


def cleaned(folder, *rows, header=HEADER, **options):
    """The lines that are kept, which must not depend on the order of the rows."""
    results = []
    for ordering in (rows, random.Random(0).sample(rows, len(rows)), rows[::-1]):
        (folder / "orders.csv").write_text("\n".join([header, *ordering]) + "\n")
        reader = Reader()
        results.append(read_transactions(reader, folder / "orders.csv", **options))
        account = reader.tables[0].account()
        assert len(results[-1]) + sum(drop["rows"] for drop in account["dropped"]) == len(rows)
        assert results[-1].equals(results[0])
    return results[0]


def kept(lines):
    return [f"{order}:{item}" for order, item in lines.select("order", "item").iter_rows()]


@pytest.mark.parametrize(
    ("returned", "expected"),
    [
        ("C9,A,-6,2,ann,2024-01-05,", ["2:A", "3:A", "4:A"]),  # The same quantity, though a later order has it too.
        ("C9,A,-2,2,ann,2024-01-05,", ["1:A", "3:A", "4:A"]),
        ("C9,A,-1,2,ann,2024-01-05,", ["1:A", "2:A", "3:A", "4:A"]),  # Only a part came back.
        ("C9,A,-6,2,ann,2023-12-05,", ["1:A", "2:A", "3:A", "4:A"]),  # Of a sale from before the file.
        ("C9,A,-6,2,eve,2024-01-05,", ["1:A", "2:A", "3:A", "4:A"]),
        ("C9,A,6,-2,bob,2024-01-05,", ["1:A", "2:A", "4:A"]),
        ("C9,A,6,2,bob,2024-01-05,", ["1:A", "2:A", "4:A"]),  # Nothing but its number shows it.
        ("3,A,-6,2,,2024-01-03,", ["1:A", "2:A", "4:A"]),
        ("C9,A,-6,2,,2024-01-04,", ["1:A", "2:A", "3:A"]),
        ("C9,A,-6,2,,2024-03-04,", ["1:A", "2:A", "3:A", "4:A"]),  # Too late to be tied to a guest's sale.
    ],
)
def test_a_cancellation_takes_its_original_with_it(tmp_path, returned, expected):
    sales = ["1,A,6,2,ann,2024-01-01,", "2,A,2,2,ann,2024-01-02,", "3,A,6,2,bob,2024-01-03,", "4,A,6,2,,2024-01-04,"]
    assert kept(cleaned(tmp_path, *sales, returned)) == expected


def test_two_cancellations_take_two_orders(tmp_path):
    rows = [f"{day},A,5,2,ann,2024-01-0{day}," for day in (1, 2, 3)]
    assert kept(cleaned(tmp_path, *rows, "C8,A,-5,2,ann,2024-01-08,", "C9,A,-5,2,ann,2024-01-09,")) == ["1:A"]


def test_orders_may_be_marked_cancelled_or_numbered_with_a_c(tmp_path):
    rows = ["C1,A,paid", "C2,A,Cancelled", "C3,B,refunded", "C4,B,partially_refunded"]
    assert kept(cleaned(tmp_path, *rows, header="order,item,status")) == ["C1:A", "C4:B"]


def test_free_lines_go_unless_the_file_has_no_prices_at_all(tmp_path):
    assert kept(cleaned(tmp_path, "1,A,1,0,,,", "1,B,1,3,,,")) == ["1:B"]
    assert kept(cleaned(tmp_path, "1,A,1,0,,,", "1,B,1,0,,,")) == ["1:A", "1:B"]


@pytest.mark.parametrize("name", re.findall(r"[^;\s][^;]*", CHARGES))
def test_charges_are_known_by_name(name):
    assert is_charge(name)


@pytest.mark.parametrize("name", re.findall(r"[^;\s][^;]*", PRODUCTS))
def test_products_that_only_sound_like_charges_are_kept(name):
    assert not is_charge(name)


def test_an_open_key_is_a_charge_in_any_language_and_a_lettered_code_is_not(tmp_path):
    products = [f"1,{code},1,2,,,Thing {code}" for code in range(100, 160)]
    keyed = [f"{order},DIV,1,{order**2},,,Sekalaiset" for order in range(1, 30)]
    lettered = [f"{order},BOYBAG,1,3,,,Boys party bag" for order in range(1, 30)]
    items = set(cleaned(tmp_path, *products, *keyed, *lettered)["item"])
    assert "BOYBAG" in items
    assert "DIV" not in items


def test_the_user_overrules_the_rules_either_way(tmp_path):
    rows = ["1,V1,1,5,,,Spa voucher", "1,X1,1,5,,,Carrier", "1,P1,1,5,,,Postage", "1,M1,1,5,,,Mug"]
    assert kept(cleaned(tmp_path, *rows, keep=["v1"], exclude=["X1"])) == ["1:M1", "1:V1"]


def test_case_variants_merge_unless_they_are_other_products(tmp_path):
    rows = [
        "1,85a,1,2,,,Red mug",
        "2,85A,1,2,,,RED MUG",
        "3,85A,1,2,,,Red mug",
        "4,aB1,1,2,,,Red cup",
        "5,Ab1,1,2,,,Red hat",
    ]
    assert kept(cleaned(tmp_path, *rows)) == ["1:85A", "2:85A", "3:85A", "4:aB1", "5:Ab1"]


def test_name_and_price_are_the_usual_recent_ones(tmp_path):
    old = [f"{order},A,1,1.00,c{order},2023-01-01,Mug" for order in range(20)]
    usual = [f"{order},A,1,2.50,c{order},2024-01-01,Mug" for order in range(20, 25)]
    guests = [f"{order},A,1,5.00,,2024-01-02,Mug" for order in range(30, 40)]
    odd = ["50,A,1,250,c1,2024-01-03,Mugg", "51,A,-1,0,,2024-01-04,damaged"]
    products = describe_products(cleaned(tmp_path, *old, *usual, *guests, *odd))
    assert products.select("name", "price").rows() == [("Mug", 2.5)]


def test_the_catalogue_overrules_the_sales_and_loses_its_own_charges(tmp_path):
    table = pl.DataFrame(
        {"order": 1, "item": ["a1", "B2", "Z9", "Y8"], "price": 2.0, "description": ["Mug", "Cup", None, "Fee"]}
    )
    catalog = pl.DataFrame(
        {
            "sku": ["A1", "B2", "N3", "Z9", "F4", "Y8"],
            "name": ["Large mug", None, "Jug", "Postage", "Gift voucher", None],
            "price": [3.0, None, 9.0, 1.0, 5.0, None],
            "cost": [1.0, None, None, None, None, None],
        }
    )
    products = describe_products(*read(tmp_path, table, catalog)[1])
    expected = [("A1", "Large mug", 3.0, 1.0), ("B2", "Cup", 2.0, None), ("N3", "Jug", 9.0, None)]
    assert products.select("item", "name", "price", "cost").rows() == expected


def test_a_catalogue_that_contradicts_itself_is_refused(tmp_path):
    with pytest.raises(DataError, match="lists product A twice"):
        read(tmp_path, pl.DataFrame({"order": [1], "item": "A"}), pl.DataFrame({"item": "A", "price": [1, 2]}))


def test_online_retail_keeps_its_products_and_nothing_else(real_data):
    lines = read_transactions(Reader(), real_data / "online_retail/online_retail.csv.gz")
    items = set(lines["item"])
    assert not items & {"POST", "DOT", "M", "m", "C2", "S", "B", "AMAZONFEE", "BANK CHARGES", "22016", "23444", "23574"}
    assert not any(item.startswith("gift") for item in items)
    assert items >= {"DCGSSBOY", "DCGS0003", "23099", "21459", "85168B", "21769"}
    assert len({item.upper() for item in items}) == len(items)
    assert lines["quantity"].is_between(1, 10_000).all()


@pytest.mark.parametrize(
    ("customers", "orders"), [(("", ""), 2), (("C1", "C2"), 2), (("C1", ""), 2), (("C1", "C1"), 1)]
)
def test_a_receipt_number_that_two_shops_use_is_two_orders(tmp_path, customers, orders):
    rows = [f"7,{shop}{n},{shop},{customer}" for shop, customer in zip("ab", customers, strict=True) for n in (1, 2)]
    lines = cleaned(tmp_path, *rows, header="receipt,item,store,customer")
    assert lines["order"].value_counts()["count"].to_list() == [4 // orders] * orders


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("counted_by", [("store", "till"), ("day",), ("store", "till", "day")])
def test_receipt_numbers_that_start_again_give_the_orders_that_unique_ones_do(tmp_path, counted_by, seed):
    rng, counters, unique, reused = random.Random(seed), Counter(), [], []
    for order in range(120):
        where = {"store": rng.choice("ab"), "till": rng.choice("12"), "day": 13 + order // 20}
        counters[key := tuple(where[name] for name in counted_by)] += 1
        customer = rng.choice(["", f"C{order}"])
        for item in rng.sample(range(30), rng.randint(1, 4)):
            rest = f"P{item},{where['store']},{where['till']},{customer},2024-03-{where['day']} 10:{order % 20:02}"
            unique.append(f"{order},{rest}")
            reused.append(f"{counters[key]},{rest}")
    rng.shuffle(reused)

    def baskets(rows):
        lines = cleaned(tmp_path, *rows, header="receipt,item,store,till,customer,time")
        return sorted(map(sorted, lines.group_by("order").agg("item")["item"].to_list()))

    assert baskets(reused) == baskets(unique)


def test_a_later_refund_finds_the_sale_of_its_number_and_no_other_shops(tmp_path):
    rows = ["7,A,1,a,13", "7,B,1,a,13", "7,A,1,b,13", "7,C,1,b,13", "7,A,-1,a,20", "8,D,1,a,13", "8,D,-1,b,20"]
    dated = ("{0},2024-03-{2}".format(*row.rpartition(",")) for row in rows)
    lines = cleaned(tmp_path, *dated, header="receipt,item,quantity,store,time")
    assert sorted(lines.group_by("order").agg("item")["item"].to_list()) == [["A", "C"], ["B"]]


def test_a_receipt_that_runs_past_midnight_is_one_order(tmp_path):
    lines = cleaned(tmp_path, "7,A,2024-03-13 23:40", "7,B,2024-03-14 00:20", header="receipt,item,time")
    assert lines["order"].to_list() == ["7", "7"]
