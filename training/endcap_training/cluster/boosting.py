"""Grows one LightGBM model on several workers, through LightGBM's own Dask interface."""

import re
import warnings
from collections.abc import Mapping, Sequence
from contextlib import closing, redirect_stdout
from functools import partial
from typing import Any

import dask.array
import lightgbm
from distributed import Client, Future
from numpy.typing import NDArray

from endcap_services.errors import UnavailableError
from endcap_training.cluster.builds import own_build, require_same
from endcap_training.cluster.connection import Cluster

ATTEMPTS = 3
#: The rows are a sample of bounded size, and workers confer at every split, so more would mostly wait for each other.
MAX_WORKERS = 8
#: How long a worker waits for the others, which may first have another user's job to finish.
_PEER_MINUTES = 10
#: The lines of a model's text that say where it was fitted.
_PLACE = re.compile(r"^\[(machines|local_listen_port|num_threads): .*\]\n", re.MULTILINE)


class _OrderlyClient(Client):  # type: ignore[misc]
    """LightGBM ranks its workers in the order that `who_has` gives, which Dask leaves to chance.

    A rank decides whose rows set the bins of which features, so the trees would differ from run to run.
    """

    def who_has(self, futures: Sequence[Future]) -> dict[Any, list[str]]:
        holders = super().who_has(futures)
        return {future.key: holders[future.key] for future in futures}


def boost(cluster: Cluster, parameters: Mapping[str, Any], columns: Sequence[NDArray[Any]], **options: Any) -> str:
    """A regression model's text. `columns` are the matrix, the target and the weight, and `options` are `fit`'s."""
    warnings.filterwarnings("ignore", "Parameter n_jobs will be ignored")  # LightGBM sets it, and then objects.
    for attempt in range(1, ATTEMPTS + 1):
        team = sorted(cluster.workers())[:MAX_WORKERS]
        try:
            # With a client of its own, closing which withdraws whatever a failed attempt left on the scheduler.
            # LightGBM prints its search for ports whatever its verbosity.
            with closing(cluster.connect(_OrderlyClient)) as client, redirect_stdout(None):
                return cluster.watch(partial(_fit, client, team, parameters, columns, options), needed=team)
        except (UnavailableError, lightgbm.basic.LightGBMError) as error:
            problem = str(error).strip()
        cluster.progress(f"LightGBM's attempt {attempt} of {ATTEMPTS} failed, so its workers restart: {problem}")
        # LightGBM can wait for ever for a peer that has gone, in native code that nothing interrupts.
        cluster.restart(team)
    raise UnavailableError(f"LightGBM failed {ATTEMPTS} times on the Dask cluster: {problem}")


def _fit(
    client: Client,
    team: Sequence[str],
    parameters: Mapping[str, Any],
    columns: Sequence[NDArray[Any]],
    options: Mapping[str, Any],
) -> str:
    def dealt(column: NDArray[Any]) -> Any:
        """Row by row, so that each worker has some of every period to set bins from."""
        blocks = []
        for rank, worker in enumerate(team):
            rows = column[rank :: len(team)].copy()
            sent = client.scatter(rows, workers=[worker], hash=False)
            blocks.append(dask.array.from_delayed(sent, rows.shape, rows.dtype))
        return dask.array.concatenate(blocks)

    for worker, build in client.run(own_build, workers=team, on_error="return").items():
        require_same(own_build(), build, f"the Dask worker at {worker}")
    model = lightgbm.DaskLGBMRegressor(client=client, tree_learner="data", time_out=_PEER_MINUTES, **parameters)
    matrix, target, weight = map(dealt, columns)
    model.fit(matrix, target, sample_weight=weight, **options)
    return _PLACE.sub("", model.booster_.model_to_string())
