"""Chooses each segment's blend of the candidates from the backtest."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from endcap_services.predictors.arrays import Floats
from endcap_services.predictors.forecast.ensemble import RULES
from endcap_services.predictors.forecast.features import Segment
from endcap_training.forecast.backtest import Backtest

NAIVE = "mean_of_three"
RESAMPLES = 100
#: The share of resamples in which a blend has to beat the naive forecast, on the items that it was not chosen on.
CONFIDENCE = 0.8
#: The penalty on uneven shares among the models, as a share of the best candidate's squared error.
EVENNESS = 0.1


def choose_weights(backtest: Backtest, candidates: Sequence[str], seed: int) -> dict[str, NDArray[np.float64]]:
    """By candidate, (2, segments): its weight in the next period and in later ones."""
    weights = {name: np.zeros((2, len(Segment))) for name in candidates}
    for later in (False, True):
        for segment in Segment:
            rows = backtest.where(((backtest.horizon > 1) == later) & (backtest.segment == segment))
            # Later periods have one model, which goes by the general one's name.
            names = [name for name in candidates if not later or name in (*RULES, "lightgbm")]
            for name, share in _blend(rows, names, segment, seed).items():
                weights[name][int(later), segment] = share
    return weights


def _blend(rows: Backtest, names: Sequence[str], segment: Segment, seed: int) -> dict[str, float]:
    if not len(rows.units):
        return {NAIVE if segment is Segment.HISTORY else "baseline": 1}
    if segment is Segment.HISTORY:
        shares, convincing = _mix(rows, names, seed)
        return shares if convincing else {NAIVE: 1}
    # With no history the naive forecasts are zero. Mixing zero in carries one quiet season into the next, so it is
    # done only where the other candidates cannot show that they are better than nothing.
    shares, convincing = _mix(rows, [name for name in names if name not in (NAIVE, "last_period")], seed)
    return shares if convincing else _mix(rows, [name for name in names if name != "last_period"], seed)[0]


def _mix(rows: Backtest, names: Sequence[str], seed: int) -> tuple[dict[str, float], bool]:
    """The best shares, and whether they clearly beat the naive forecast."""
    items, item = np.unique(rows.item, return_inverse=True)
    errors = np.stack([rows.forecasts[name] - rows.units for name in names])
    naive_loss = rows.weight * (rows.forecasts[NAIVE] - rows.units) ** 2
    # (items, candidates, candidates). Shares `s` that add up to one lose `s @ products @ s` on an item.
    products = np.array([[np.bincount(item, rows.weight * one * other) for other in errors] for one in errors]).T
    naive_by_item = np.bincount(item, naive_loss)

    # A few hits make most of the error, so the shares are averaged over resamples of the items.
    learned = np.array([name not in RULES for name in names], float)
    rng, draws, wins = np.random.default_rng(seed), [], []
    for _ in range(RESAMPLES):
        counts = np.bincount(rng.integers(len(items), size=len(items)), minlength=len(items))
        draws.append(shares := _best_shares(np.einsum("i,ijk->jk", counts, products), learned))
        if (unseen := counts == 0).any():
            wins.append(shares @ products[unseen].sum(axis=0) @ shares < naive_by_item[unseen].sum())
    shares = np.mean(draws, axis=0)
    shares = np.where(shares < 0.03, 0, shares).round(3)
    shares /= shares.sum()

    gains = np.bincount(rows.period, naive_loss - rows.weight * np.einsum("c,cr->r", shares, errors) ** 2)
    convincing = bool(wins) and np.mean(wins) >= CONFIDENCE and (gains > 0).sum() >= (gains < 0).sum()
    return dict(zip(names, shares.tolist(), strict=True)), bool(convincing)


def _best_shares(products: Floats, learned: Floats) -> Any:
    """The non-negative shares, adding up to one, that minimise `shares @ products @ shares` and a penalty.

    A few periods can tell a model from a rule, but hardly one model from another, so the models are pulled together.
    """
    size, unit = len(products), products.diagonal().min() or products.diagonal().max() or 1
    unevenness = np.diag(learned) - np.outer(learned, learned) / max(learned.sum(), 1)
    ridge = 1e-3 * np.eye(size) + 1e-9 * np.diag(products.diagonal() / unit)
    root = np.linalg.cholesky(products / unit + EVENNESS * unevenness + ridge).T
    shares = nnls(np.vstack([root, np.ones(size)]), np.append(np.zeros(size), 1))[0]
    return shares / shares.sum()
