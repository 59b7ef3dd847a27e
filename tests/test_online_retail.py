"""The main job on a real export, dirt included."""

import pytest
from google.protobuf import json_format

from endcap.v1.bundles_pb2 import CompleteCartRequest, GetBundleRequest, GetBundleResponse
from tests.support.processes import endcap
from tests.support.servers import serving, without_id


@pytest.mark.slow
def test_the_regency_cakestand_goes_with_the_rest_of_its_tea_set(real_data, redis, tmp_path):
    endcap("train", "bundles", "--transactions", real_data / "online_retail" / "online_retail.csv.gz", home=tmp_path)
    with serving(tmp_path, redis_url=redis.url) as first, serving(tmp_path, redis_url=redis.url) as second:
        bundle = without_id(first.grpc.bundles.GetBundle(GetBundleRequest(item_id="22423")))
        assert "REGENCY" in bundle.items[0].name
        assert bundle.product.price == "12.75"
        assert without_id(json_format.Parse(first.http.get("/bundles/22423").text, GetBundleResponse())) == bundle

        cart = CompleteCartRequest(item_ids=["22423", "85123a"], customer_id="17850.0")
        computed, cached = (without_id(served.grpc.bundles.CompleteCart(cart)) for served in (first, second))
        assert (computed, computed.unknown_item_ids) == (cached, [])
        assert second.status().cache.redis_hits == 1
