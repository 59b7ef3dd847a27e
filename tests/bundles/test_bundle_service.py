import pytest

from endcap.v1 import bundles_pb2 as pb
from tests.support.servers import serving


@pytest.fixture(scope="module")
def bundles(trained):
    with serving(trained("bundles")) as served:
        yield served.grpc.bundles


def test_a_bundle_is_the_planted_set(bundles):
    bundle = bundles.GetBundle(pb.GetBundleRequest(item_id="1001", size=3))
    assert {item.name for item in bundle.items} == {"Blue Teacup", "Blue Tea Strainer", "Blue Milk Jug"}
