"""From a folder of exports to a filled registry, and the secrets of a first start."""

import stat

import pytest
from click.testing import CliRunner

from endcap_cli.main import endcap as cli
from endcap_cli.retrain.folders import jobs_in, real_models
from endcap_services.errors import DataError, PreconditionError
from endcap_services.registry.records import SYNTHETIC
from endcap_services.registry.registry import Registry
from endcap_services.tokens import Secret
from endcap_training.data.synthetic.orders import orders
from tests.support.processes import endcap
from tests.support.registries import register_copy, rollback


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


def jobs_for(folder, *names):
    for name in names:
        (folder / name).touch()
    return jobs_in(folder, Registry(folder.with_name("home")))


def test_names_say_what_files_hold(folder, capsys):
    names = ["sales_train.csv.gz", "items.csv", "item_categories.csv", "Orders 2024.XLSX", "test.csv", "~$Orders.xlsx"]
    config = jobs_for(folder, *names)
    assert config.jobs == {
        "forecast": ["--sales=sales_train.csv.gz", "--items=items.csv", "--categories=item_categories.csv"],
        "bundles": ["--transactions=Orders 2024.XLSX"],
        "prices": ["--transactions=Orders 2024.XLSX"],
    }
    assert config.optional == {"prices"}
    assert capsys.readouterr().err == "Not used, going by their names: test.csv\n"


def test_hidden_files_are_no_exports_and_a_jobs_file_comes_first(folder):
    assert jobs_for(folder, ".gitignore", ".DS_Store") is None
    (folder / "jobs.toml").write_text('[visits]\nreviews = "export.csv"')
    assert jobs_for(folder, "orders.csv").jobs == {"visits": ["--reviews=export.csv"]}


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["export.csv"], "orders, reviews, sales, transactions"),
        (["items.csv", "wholesales.csv"], "no file whose name says"),
        (["orders-1.csv", "orders-2.csv"], "orders-1.csv and orders-2.csv in .* could each be"),
        (["sales_orders.csv"], "could be the sales or the transactions"),
    ],
)
def test_files_that_could_mean_anything_are_refused_and_get_no_demo(folder, names, message):
    with pytest.raises(DataError, match=message):
        jobs_for(folder, *names)
    assert CliRunner().invoke(cli, ["fill", str(folder), f"--home={folder.with_name('home')}"]).exit_code == 1
    assert Registry(folder.with_name("home")).versions() == []


def test_a_registry_with_a_real_model_needs_no_files_but_to_retrain(folder, home):
    before = Registry(home).versions()
    assert CliRunner().invoke(cli, ["fill", str(folder), f"--home={home}"]).output == "bundles: version 1\n"
    retrained = CliRunner().invoke(cli, ["retrain", str(folder), f"--home={home}"])
    assert (retrained.exit_code, "has no jobs.toml" in retrained.output) == (1, True)
    (folder / "export.csv").touch()
    filled = CliRunner().invoke(cli, ["fill", str(folder), f"--home={home}"])
    assert (filled.exit_code, "Nothing is trained" in filled.output) == (0, True)
    assert Registry(home).versions() == before


@pytest.mark.slow
def test_only_the_first_real_version_displaces_a_synthetic_one_and_for_good(trained, tmp_path, monkeypatch):
    source = trained("prices")
    with monkeypatch.context() as demo:
        demo.setenv("ENDCAP_ACTOR", SYNTHETIC)
        register_copy(tmp_path, "prices", source)
    assert real_models(Registry(tmp_path)) == set()
    assert [register_copy(tmp_path, "prices").aliases for _ in range(2)] == [("production",), ()]
    with pytest.raises(PreconditionError, match="no production version before 2"):
        rollback(tmp_path, "prices")


@pytest.mark.slow
def test_exports_are_trained_once_and_only_a_guess_may_fail(folder, tmp_path):
    home = tmp_path / "home"
    (folder / "orders.csv").write_text("nothing,useful\n1,2\n")
    assert "not every model could be trained" in endcap("fill", folder, home=home, check=False).stderr
    assert Registry(home).versions() == []

    orders(baskets=600).select("order_id", "item_id").write_csv(folder / "orders.csv")
    first = endcap("fill", folder, home=home)
    assert first.stdout.endswith("bundles: version 1\n")
    assert "no prices model" in first.stderr
    orders(baskets=700).select("order_id", "item_id").write_csv(folder / "orders.csv")
    assert endcap("fill", folder, home=home).stdout == "bundles: version 1\n"


def test_secrets_are_made_once_and_rotate_without_a_gap(tmp_path):
    file, other, output = tmp_path / "token", tmp_path / "other", []

    def after(*arguments):
        output.append(CliRunner().invoke(cli, ["secrets", *map(str, arguments)], catch_exceptions=False).output)
        return Secret(file=file).read("--token")

    (first,) = after("create", file, other)
    assert first not in other.read_bytes()
    assert not file.stat().st_mode & stat.S_IRWXO
    assert after("create", file) == [first]
    file.chmod(0o600)
    second, kept = after("rotate", file)
    assert kept == first != second
    assert after("retire", file) == [second]
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert not [token for token in (first, second) if token.decode() in "".join(output)]
