import sys
import tomllib
from pathlib import Path

import pytest

from endcap_services.errors import PreconditionError
from endcap_services.extras import MODULES
from endcap_services.registry.location import Location
from endcap_services.registry.registry import Registry
from endcap_services.serving.settings import Settings
from endcap_training.data.reader import Reader
from endcap_training.encoders import load_encoder
from endcap_training.forecast.trainer import ForecastTrainer
from endcap_training.workers import using_cluster

FEATURES = {
    "dask": lambda home: using_cluster("tcp://127.0.0.1:1").__enter__(),
    "encoder": lambda home: load_encoder(str(home)),
    "native": lambda home: Settings(home, engine="native"),
    "neural": lambda home: ForecastTrainer(sales=home / "unread.csv", extras=["neural"]).read(Reader()),
    "postgres": lambda home: Registry(home, Location("postgresql://127.0.0.1/db")),
    "s3": lambda home: Registry(home, Location("", "s3://bucket")),
    "traces": lambda home: Settings(home, otlp_endpoint="http://127.0.0.1:1"),
    "xgboost": lambda home: ForecastTrainer(sales=home / "unread.csv", extras=["xgboost"]).read(Reader()),
}
PROJECT = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]


@pytest.mark.parametrize("extra", sorted(PROJECT["optional-dependencies"].keys() - {"dev"}))
def test_a_missing_extra_is_named_before_any_work_and_comes_from_the_clone(extra, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, MODULES[extra][-1], None)
    with pytest.raises(PreconditionError, match=rf"pip install '\.\[{extra}\]'$"):
        FEATURES[extra](tmp_path)
