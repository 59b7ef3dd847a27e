"""What needs no cluster."""

import numpy as np
import pytest

from endcap_services.predictors.forecast.features import build_features
from endcap_training.data.reader import Reader
from endcap_training.forecast import examples, packing
from endcap_training.forecast.examples import collect, describe_items
from endcap_training.forecast.partitions import split_history, without_pairs
from endcap_training.forecast.summary import add_pairs, summarise, summarise_chain
from tests.dask_training.clusters import wide_sales
from tests.forecast.shops import chain, history_of, trainer_of


@pytest.mark.parametrize("count", [2, 5])
def test_a_partition_has_the_features_that_the_whole_chain_gives(tmp_path, count):
    history = history_of(tmp_path, **chain())
    traits, items = describe_items(history), np.arange(len(history.catalogue.items))
    for origin in (1, 16):  # At first, the shop `fair` has sold nothing.
        whole, shared = summarise(history.before(origin), traits), summarise_chain(history.before(origin), traits)
        for partition in split_history(history, count):
            own = add_pairs(shared, partition.within(without_pairs(history)).before(origin))
            shops = np.arange(partition.number, len(history.catalogue.shops), count)
            pairs = items.repeat(len(shops)), np.tile(shops, len(items))
            np.testing.assert_array_equal(*(build_features(one, traits, *pairs, 1).matrix for one in (own, whole)))


def test_the_partitions_samples_together_stand_for_the_whole_grid(tmp_path, monkeypatch):
    monkeypatch.setattr(examples, "NEXT_ROWS", 3000 * examples.WINDOW_MONTHS)
    monkeypatch.setattr(examples, "partition_count", lambda _: 7)
    history = history_of(tmp_path, sales=wide_sales(30, 400, 3, 6000))
    last, (items, shops) = collect(history, describe_items(history), seed=0)[-1], history.on_sale(2)
    assert len(last.units) == len(last.features.matrix) == pytest.approx(3000, rel=0.1)
    assert last.weight.sum() == pytest.approx(len(items) * len(shops), rel=0.1)
    assert last.weight @ last.units == pytest.approx(6000, rel=0.05)


def test_the_number_of_partitions_does_not_change_the_grid(tmp_path, monkeypatch):
    trainer, grids = trainer_of(tmp_path, sales=wide_sales(4, 12, 4, 100)), []
    history = trainer.read(Reader())
    for count in (1, 3, 6):  # The last is more than there are shops.
        monkeypatch.setattr(packing, "jobs_at_once", lambda count=count: count)
        grids.append(trainer.fit(history).arrays["grid"])
    assert grids[0]["units"].any()
    assert grids[0].tobytes() == grids[1].tobytes() == grids[2].tobytes()
