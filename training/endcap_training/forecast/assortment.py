"""What is still on sale, and where. A forecast assumes that its item is on sale; this says how safe that is."""

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.forecast.predictor import Status
from endcap_services.predictors.forecast.traits import NEVER
from endcap_training.forecast.history import History

#: An item is discontinued after this long without a sale anywhere...
SILENT_MONTHS = 6
#: ...or sooner, if it has been silent for a month and would have sold this much by now at its earlier pace.
MISSED_UNITS = 20


def open_shops(history: History) -> NDArray[np.bool_]:
    """(shops,) Those that traded in the last month, and in most of the last six that they have existed for."""
    calendar, traded = history.calendar, history.shops["open"] > 0
    month, half_year = calendar.periods_in(1), calendar.periods_in(6)
    existed = np.logical_or.accumulate(traded, axis=0)[-half_year:].sum(axis=0)
    regular = traded[-half_year:].sum(axis=0) * (2 * month) > existed
    reopened = traded[-2 * month :].all(axis=0)
    is_open: NDArray[np.bool_] = traded[-month:].any(axis=0) & (regular | reopened)
    is_open[history.trading_now] = True
    is_open[list(history.closed)] = False
    return is_open


def silences(history: History) -> NDArray[np.intp]:
    """(items,) The number of periods since there was last any demand for an item."""
    sold = history.items["units"][::-1] > 0
    return np.where(sold.any(axis=0), sold.argmax(axis=0), history.periods)


def item_statuses(history: History) -> NDArray[np.int8]:
    """(items,) Each item's Status."""
    calendar, units, now = history.calendar, history.items["units"], history.periods
    silence, items = silences(history), np.arange(units.shape[1])
    running = np.vstack([np.zeros(len(items)), units.cumsum(axis=0, dtype=np.float64)])
    last = now - silence
    # The least that it sold in either of the two stretches, each as long as the silence, that came before.
    stretches = (
        running[(last - n * silence).clip(0), items] - running[(last - (n + 1) * silence).clip(0), items]
        for n in (0, 1)
    )
    missed = np.minimum(*stretches)
    gone = (silence >= calendar.periods_in(1)) & (missed >= MISSED_UNITS)
    # By real sales: demand goes on through a stockout, but an item that is never restocked has been dropped.
    gone |= ~history.items["sold"][-calendar.periods_in(SILENT_MONTHS) :].any(axis=0)
    if (then := now - calendar.year) > 0:
        # A seasonal item was silent at this time a year ago too, and came back.
        quiet = running[then] == running[max(then - calendar.periods_in(1), 0)]
        gone &= ~(quiet & (units[then : then + calendar.horizons].sum(axis=0) >= MISSED_UNITS) & (running[then] > 0))

    statuses = np.where(gone, Status.DISCONTINUED, Status.ON_SALE).astype(np.int8)
    statuses[history.launches == NEVER] = Status.NOT_LAUNCHED
    statuses[history.selling_now] = Status.ON_SALE
    return statuses


def sale_probabilities(history: History) -> NDArray[np.float32]:
    """(horizons, items) How often items with a like record went on to be on sale, over the last year.

    An item that has not launched gets one, because its forecast is of a launch.
    """
    calendar, listed, now = history.calendar, history.items["listed"] > 0, history.periods
    shops, kinds = history.items["selling_shops"], []
    lately = np.zeros(listed.shape[1])
    for period in range(now):
        lately = np.where(history.launches == period, 1, 0.7 * lately + 0.3 * listed[period])
        breadth = np.digitize(shops[period], (1, 2, 4, 8))
        kinds.append(breadth * 7 + np.digitize(lately, (0.01, 0.1, 0.3, 0.5, 0.7, 0.9)))

    chances = np.ones((calendar.horizons, listed.shape[1]), np.float32)
    for step, chance in enumerate(chances, start=1):
        hits, trials = np.zeros(35), np.zeros(35)
        for period in range(max(0, now - step - calendar.year), now - step):
            known = history.launches <= period
            hits += np.bincount(kinds[period][known], listed[period + step][known], 35)
            trials += np.bincount(kinds[period][known], minlength=35)
        # Where items like it are rare, an item's own record speaks.
        chance[:] = (hits[kinds[-1]] + 2 * lately) / (trials[kinds[-1]] + 2)
    chances[:, history.launches == NEVER] = 1
    chances[0, history.selling_now] = 1
    return chances
