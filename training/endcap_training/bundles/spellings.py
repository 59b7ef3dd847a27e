"""Merges product codes that differ only in letter case."""

import polars as pl

from endcap_services.predictors.text import words_of


def merge_spellings(lines: pl.DataFrame, catalog: pl.DataFrame | None) -> pl.DataFrame:
    """Give each product one code: the catalogue's spelling, or else the commonest.

    Some systems do issue `aB1` and `Ab1` to different products. So two spellings stay apart if both are in the
    catalogue, or if their descriptions share no more than half of their words.
    """
    # A write-off is often described by its cause ("damaged"), so only sales name a product.
    sale = (pl.col("quantity").fill_null(1) > 0) & (pl.col("price").fill_null(1) > 0)
    spellings = lines.group_by("item").agg(
        pl.col("name").filter(sale).drop_nulls().mode().min(), lines=pl.len(), listed=pl.lit(False)
    )
    if catalog is not None:
        listed = catalog.select("item", "name", lines=pl.lit(0, pl.UInt32), listed=pl.lit(True))
        both = pl.concat([spellings, listed]).group_by("item")
        spellings = both.agg(pl.col("name").drop_nulls().first(), pl.sum("lines"), pl.any("listed"))
    folded = pl.col("item").str.to_lowercase()
    rivals = spellings.filter(pl.len().over(folded) > 1).sort("listed", "lines", "item", descending=[True, True, False])

    merged: dict[str, str] = {}
    leaders: dict[str, list[tuple[str, str | None]]] = {}
    for key, item, name, is_listed in rivals.select(folded.alias("key"), "item", "name", "listed").iter_rows():
        leader = next((code for code, other in leaders.setdefault(key, []) if _agree(name, other)), None)
        if leader is None or is_listed:
            leaders[key].append((item, name))
        else:
            merged[item] = leader
    return lines.with_columns(pl.col("item").replace(merged))


def _agree(name: str | None, other: str | None) -> bool:
    words, other_words = set(words_of(name or "")), set(words_of(other or ""))
    return not words or not other_words or 2 * len(words & other_words) > min(len(words), len(other_words))
