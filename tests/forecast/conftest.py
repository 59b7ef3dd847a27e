import pytest

from endcap_services.registry.registry import Registry
from endcap_training.pipeline import train
from tests.forecast.shops import chain, trainer_of


@pytest.fixture(scope="session")
def chain_home(once):
    return once("forecast-chain", lambda home: train(trainer_of(home, **chain()), home))


@pytest.fixture(scope="session")
def api(chain_home):
    """The handlers of the synthetic chain's model, loaded as a server loads them."""
    registry = Registry(chain_home)
    return registry.load(registry.get("forecast"))
