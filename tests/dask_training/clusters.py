"""Dask clusters on loopback with no dashboard, and a synthetic chain that is mostly zeros."""

from contextlib import contextmanager

import numpy as np
import polars as pl


@contextmanager
def local_cluster(workers=2, **options):
    """Each worker is a process with one thread, which its nanny starts again if it dies."""
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=50,
        **options,
    ) as cluster:
        yield cluster


def wide_sales(shops, items, months, lines_a_month):
    """Items and shops each have a size, and a sale falls on a pair in proportion to both."""
    rng = np.random.default_rng(0)
    shop_sizes, item_sizes = rng.lognormal(0, 0.5, shops), rng.lognormal(0, 1.5, items)
    lines = months * lines_a_month
    month = pl.lit(pl.Series(np.arange(lines) % months))
    sales = pl.select(
        date=pl.date(2023 + month // 12, month % 12 + 1, 1),
        shop_id=pl.Series(rng.choice(shops, lines, p=shop_sizes / shop_sizes.sum())),
        item_id=pl.Series(rng.choice(items, lines, p=item_sizes / item_sizes.sum())),
    )
    return sales.group_by(pl.all(), maintain_order=True).len("quantity")
