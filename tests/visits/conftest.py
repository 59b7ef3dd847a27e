import pytest

from endcap_services.registry.registry import Registry
from endcap_training.data.synthetic.reviews import reviews


@pytest.fixture(scope="session")
def api(trained):
    """The demo model's handlers."""
    registry = Registry(trained("visits"))
    return registry.load(registry.get("visits"))


@pytest.fixture(scope="session")
def visited():
    """Each demo user's businesses."""
    return {user: set(places) for user, places in reviews().group_by("user_id").agg("business_id").iter_rows()}
