"""A History → the Snapshot at its end."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.forecast.snapshot import Snapshot
from endcap_training.forecast.history import History
from endcap_training.forecast.summary.items import group_tables, item_tables, launch_tables, life_cycle_tables
from endcap_training.forecast.summary.past import Past
from endcap_training.forecast.summary.shops import city_tables, pair_tables, plan_tables, shop_tables


def summarise(history: History, traits: NDArray[Any]) -> Snapshot:
    return add_pairs(summarise_chain(history, traits), history)


def summarise_chain(history: History, traits: NDArray[Any]) -> Snapshot:
    """The tables that need the sales of every shop."""
    with np.errstate(divide="ignore", invalid="ignore"):
        past = Past(history)
        tables = group_tables(past) | item_tables(past) | life_cycle_tables(past)
        tables |= launch_tables(past, tables["category"]["category_launch"], traits)
        tables |= shop_tables(past) | city_tables(history) | plan_tables(history)
    return Snapshot(tables, history.calendar, history.periods, past.typical)


def add_pairs(chain: Snapshot, history: History) -> Snapshot:
    """Completes a snapshot for the shops whose cells `history` has."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return replace(chain, tables={**chain.tables, **pair_tables(Past(history))})
