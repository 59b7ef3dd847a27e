import json
import re
import subprocess
import sys

import polars as pl
import pytest

from endcap_services.registry.registry import Registry
from endcap_training.data.synthetic.orders import orders
from tests.support.processes import endcap
from tests.support.registries import dump


def listed(home):
    return [
        (v["name"], v["version"], v["aliases"])
        for v in json.loads(endcap("models", "list", "--json", home=home).stdout)
    ]


def test_train_says_how_to_serve_each_version(tmp_path):
    home, file = tmp_path / "home", tmp_path / "orders.csv"
    orders(baskets=300).rename({"item_id": "Artikel"}).write_csv(file)
    train = ("train", "bundles", "--transactions", file, "--column", "item=artikel")
    first = endcap(*train, home=home, PYTHONHASHSEED="1").stdout
    assert "is now served" in first
    assert "item=Artikel" in first
    assert "popularity" in first
    assert "run: endcap models promote bundles 2" in endcap(*train, home=home, PYTHONHASHSEED="2").stdout
    one, two = Registry(home).versions()
    assert one.manifest == two.manifest


def test_a_release_from_comparison_to_rollback(home):
    assert "Version 3" in endcap("models", "compare", "bundles", "3", home=home).stdout
    endcap("models", "alias", "bundles", "candidate", "3", home=home)
    endcap("models", "promote", "bundles", "candidate", "--reason", "fresher \x1b[2J", home=home, ENDCAP_ACTOR="ops")
    assert listed(home) == [("bundles", "1", []), ("bundles", "2", []), ("bundles", "3", ["candidate", "production"])]
    assert "bundles version 3 (candidate, production)" in endcap("models", "show", "bundles", home=home).stdout
    assert "version 1 is production again" in endcap("models", "rollback", "bundles", home=home).stdout
    assert re.search(
        r"promote +3 +production +ops +fresher \\x1b\[2J +passed",
        endcap("models", "history", "bundles", home=home).stdout,
    )
    assert "Deleted bundles 2." in endcap("models", "prune", "--keep", 0, home=home).stdout


def test_a_version_moves_to_another_registry(home, tmp_path):
    endcap("models", "export", "bundles", "2", tmp_path / "bundles.zip", home=home)
    assert "version 1 here" in endcap("models", "import", tmp_path / "bundles.zip", home=tmp_path / "other").stdout
    shown = json.loads(endcap("models", "show", "bundles", "--json", home=tmp_path / "other").stdout)
    assert shown["imported_from"] == Registry(home).get("bundles", "2").tag


def test_an_experiment_from_start_to_report(home):
    endcap("experiments", "start", "bundles", "2", "--percent", 20, "--metric", "conversion", home=home)
    assert "Too early to tell" in endcap("experiments", "report", "bundles", home=home).stdout
    endcap("experiments", "stop", "bundles", "--reason", "enough", home=home)
    assert (
        "Version 2 for 20% of customers, against version 1"
        in endcap("experiments", "list", "bundles", home=home).stdout
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"", "is empty"),
        (b"order_id,colour\n1,\x1b[2Jred\n", "--column item=NAME"),
        (b"order_id,item_id\n,\n1,\n", "no usable rows"),
        (b"order_id,item_id\n1,a\n1,b\n", "too little history"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(home, tmp_path, content, message):
    file, before = tmp_path / "orders.csv", dump(home)
    if content is not None:
        file.write_bytes(content)
    done = endcap("train", "bundles", "--transactions", file, home=home, check=False)
    (error,) = [line for line in done.stderr.splitlines() if line.startswith("Error: ")]
    assert done.returncode == 1
    assert message in error
    assert dump(home) == before


def test_predict_gives_exactly_top_items_for_every_cart(home, tmp_path):
    carts, answers = tmp_path / "carts.csv", tmp_path / "answers.csv"
    carts.write_text("cart_id,item_id,customer_id\n007,1001,\n2.0,1001,C1\n2.0,1006,\nx,unheard of,\n")
    endcap("predict", "bundles", "--input", carts, "--output", answers, "--top", 110, home=home)
    table = pl.read_csv(answers, infer_schema=False)
    summary = table.group_by("cart_id", "source", maintain_order=True).agg(pl.n_unique("item_id"))
    assert summary.rows() == [("007", "model", 110), ("2.0", "model", 110), ("x", "popularity", 110)]


@pytest.mark.parametrize(
    ("task", "content", "message"),
    [
        ("forecast", "ID,shop_id,item_id\n1,1,1\n", "endcap train forecast"),
        ("bundles", "cart_id,item_id\n1,1001\n2,\n", "line 3"),
        ("bundles", "cart_id,item_id,customer_id\n1,1001,C1\n1,1006,C2\n", "more than one customer"),
    ],
)
def test_a_failed_prediction_keeps_the_old_output(home, tmp_path, task, content, message):
    questions, answers = tmp_path / "questions.csv", tmp_path / "answers.csv"
    questions.write_text(content)
    answers.write_text("earlier")
    done = endcap("predict", task, "--input", questions, "--output", answers, home=home, check=False)
    assert done.returncode == 1
    assert message in done.stderr
    assert answers.read_text() == "earlier"
    assert not list(tmp_path.glob(".*"))


def test_help_imports_no_heavy_library():
    script = "import sys, endcap_cli.main; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "polars", "grpc", "sqlalchemy", "bentoml", "rich"} & set(imported)
