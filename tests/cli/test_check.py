"""`endcap check`, and training from several files."""

import json
import re

import polars as pl
import pytest
from click.testing import CliRunner

from endcap_cli.main import endcap
from endcap_services.errors import DataError
from endcap_services.registry.registry import Registry
from endcap_training.data.synthetic.orders import orders
from endcap_training.data.synthetic.products import price_list
from endcap_training.data.synthetic.reviews import reviews
from endcap_training.data.synthetic.sales import sales
from tests.data import forms
from tests.support import processes


def check(*arguments):
    return CliRunner().invoke(endcap, ["check", *map(str, arguments)])


@pytest.mark.parametrize(
    ("use", "table"),
    [
        ("bundles", lambda: orders(baskets=200)),
        ("forecast", sales),
        ("visits", reviews),
        ("prices", price_list),
        ("catalog", lambda: pl.DataFrame({"sku": ["a"], "stock": [1]})),
    ],
)
def test_a_file_is_checked_for_what_its_columns_suit(use, table, tmp_path):
    frame = table()
    report = json.loads(check(forms.clean(frame, tmp_path), "--json").stdout)
    (account,) = report["inputs"]
    assert (report["for"], report["error"]) == (use, None)
    assert account["rows_read"] == len(frame) == account["rows_kept"] + sum(drop["rows"] for drop in account["dropped"])


def test_a_refused_file_is_still_accounted_for_and_its_text_stays_text(tmp_path):
    forms.saved(tmp_path, "order,item,date\n1,a,2024-01-05\n", "a.csv")
    forms.saved(tmp_path, "order,item,date\n2,a,soon\n", "b\x1b[2J\n.csv")
    done = check(tmp_path)
    assert isinstance(done.exception, DataError)
    assert "kept 1 of 2 rows in 2 files\n  columns: order=order, item=item, time=date\n" in done.stdout
    assert "period: 2024-01-05 to 2024-01-05" in done.stdout
    assert r"(lines b\x1b[2J\n.csv:2)" in done.stdout
    assert "will not do for bundles" in done.stdout


def test_a_file_that_suits_nothing_says_what_each_model_lacks(tmp_path):
    error = check(forms.saved(tmp_path, "order,colour\n1,red\n")).exception
    assert re.search(r"columns order, colour, so bundles lacks item; .*--column", str(error))


def test_a_feed_may_repeat_a_value_but_not_contradict_it(tmp_path):
    feed = "sku,stock,price\na,1,\na,1,2.5\n"
    assert check(forms.saved(tmp_path, feed)).exit_code == 0
    assert re.search("line 4: .* another stock", str(check(forms.saved(tmp_path, feed + "a,2,\n")).exception))


def test_a_pattern_that_the_shell_expanded_is_explained():
    done = check("a.csv", "b.csv")
    assert (done.exit_code, "a pattern in quotes" in done.stderr) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["exports", "exports/*.csv"])
def test_retraining_follows_the_rows_of_a_folder_and_not_its_files(source, tmp_path):
    lines, home = price_list(), tmp_path / "home"
    jobs = forms.saved(tmp_path, f'[prices]\ntransactions = "{source}"\nforce = true\n', "jobs.toml")
    versions = []
    for name, part in (("1", lines[:-20]), ("again", lines[10:-20]), ("2", lines[-30:])):
        forms.saved(tmp_path, forms.csv(part), f"exports/{name}.csv")
        processes.endcap("retrain", jobs, home=home)
        versions.append(Registry(home).get("prices"))
    assert [version.number for version in versions] == [1, 1, 2]
    assert versions[-1].manifest.inputs[0]["rows_kept"] == len(lines)
