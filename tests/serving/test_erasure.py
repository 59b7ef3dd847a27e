from redis import Redis

from endcap.v1.bundles_pb2 import BatchCompleteCartsRequest, CompleteCartRequest, PredictNextItemsRequest
from endcap.v1.feedback_pb2 import RecordEventsRequest
from endcap.v1.registry_pb2 import ForgetCustomerRequest
from endcap.v1.visits_pb2 import PredictVisitRequest, RecommendBusinessesRequest
from endcap_services.predictors.people import person_key
from endcap_services.registry.backup import back_up
from endcap_services.registry.pruning import prune
from endcap_services.registry.registry import Registry
from endcap_training.bundles.trainer import BundleTrainer
from endcap_training.data.synthetic.orders import orders
from endcap_training.pipeline import train
from tests.support.processes import endcap, eventually
from tests.support.registries import promote, rollback
from tests.support.servers import serving


def answers(served, customer_id):
    bundles, cart = served.grpc.bundles, CompleteCartRequest(item_ids=["1001", "1050"], customer_id=customer_id)
    replies = [
        bundles.CompleteCart(cart),
        bundles.BatchCompleteCarts(BatchCompleteCartsRequest(requests=[cart])).responses[0],
        bundles.PredictNextItems(PredictNextItemsRequest(customer_id=customer_id)),
    ]
    return [list(reply.items) for reply in replies]


def purchase(served, event_id, customer_id):
    event = {
        "event_id": event_id,
        "type": "EVENT_TYPE_PURCHASE",
        "customer_id": customer_id,
        "item_id": f"secret of {customer_id}",
    }
    return served.grpc.feedback.RecordEvents(RecordEventsRequest(events=[event]))


def test_forgetting_is_at_once_everywhere_and_survives_a_rollback(home, redis):
    promote(home, 2)
    with (
        serving(home, redis_url=redis.url) as first,
        serving(home, redis_url=redis.url) as second,
        Redis.from_url(redis.url) as store,
    ):
        stranger, other = answers(first, "a stranger"), answers(first, "C2")
        assert answers(first, "C1") == answers(second, "C1") != stranger
        assert store.keys(f"*{person_key('C1')}*")
        purchase(first, "1", "C1"), purchase(first, "2", "C2")

        result = first.grpc.registry.ForgetCustomer(ForgetCustomerRequest(customer_id=" C1"))
        assert (result.deleted_events, result.unconfirmed_workers) == (1, [])
        assert answers(second, "C1") == answers(first, "C1") == stranger
        assert answers(second, "C2") == other
        assert purchase(second, "3", "C1").forgotten == 1
        eventually(lambda: not store.keys(f"*{person_key('C1')}*"))
        assert store.keys(f"*{person_key('C2')}*")
        on_disk = b"".join(file.read_bytes() for file in home.glob("registry.db*"))
        assert b"secret of C2" in on_disk
        assert b"secret of C1" not in on_disk

        rollback(home)
        eventually(lambda: second.model("bundles").version == "1")
        assert answers(second, "C1") == stranger


def test_a_forgotten_user_is_a_stranger_to_the_visits_model(trained, tmp_path):
    def asked(user_id):
        visits = served.grpc.visits
        places = visits.RecommendBusinesses(RecommendBusinessesRequest(user_id=user_id)).businesses
        return visits.PredictVisit(PredictVisitRequest(user_id=user_id, business_id="B8")), list(places)

    back_up(Registry(trained("visits")), tmp_path / "home")
    with serving(tmp_path / "home") as served:
        assert asked("U0") != asked("a stranger")
        endcap("forget", "U0", home=tmp_path / "home")
        eventually(lambda: asked("U0") == asked("a stranger"))


def test_training_leaves_them_out_and_retention_prunes_the_versions_that_hold_them(home, tmp_path):
    registry, lines = Registry(home), orders(baskets=600)
    registry.erasures.add("C1")
    lines.write_csv(tmp_path / "orders.csv")
    version = train(BundleTrainer(transactions=tmp_path / "orders.csv", method="ease", trials=1), home)
    people = registry.load(version).people()
    assert (people.row("C1"), people.row("C2") >= 0) == (-1, True)
    (dropped,) = [drop["rows"] for drop in version.manifest.inputs[0]["dropped"] if "forgotten" in drop["reason"]]
    assert dropped == (lines["customer_id"] == "C1").sum()

    promote(home, version.number, force=True)
    assert not prune(registry, retention_days=30).removed
    result = prune(registry, retention_days=0)
    assert ([v.version for v in result.removed], [v.version for v in result.overdue]) == (["2", "3"], ["1"])


def test_forgetting_in_an_empty_home_is_a_mistake(tmp_path):
    assert "has no models" in endcap("forget", "C1", home=tmp_path, check=False).stderr
