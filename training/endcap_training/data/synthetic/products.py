"""The synthetic shop's range. The products of one theme are bought together."""

import numpy as np
import polars as pl

#: Theme → kind of product → its usual price.
THEMES = {
    "Tea": {"Teapot": 24.0, "Teacup": 7.5, "Tea Strainer": 3.2, "Milk Jug": 9.0},
    "Garden": {"Watering Can": 15.0, "Trowel": 6.0, "Plant Pot": 4.5, "Garden Gloves": 8.0},
    "Baking": {"Cake Tin": 11.0, "Mixing Bowl": 14.0, "Whisk": 4.0, "Apron": 17.0},
    "Stationery": {"Notebook": 5.5, "Fountain Pen": 29.0, "Ink Bottle": 6.5, "Pencil Case": 7.0},
    "Picnic": {"Picnic Basket": 45.0, "Blanket": 32.0, "Flask": 19.0, "Napkins": 2.2},
    "Party": {"Balloons": 1.8, "Bunting": 6.0, "Candles": 2.5, "Paper Plates": 3.0},
}
#: Colour → its effect on the price.
COLOURS = {"Blue": 1.0, "Copper": 1.4, "Green": 1.0, "Red": 1.1, "White": 0.85}


def products() -> pl.DataFrame:
    """item_id, name, category, colour, price, and `appeal`, which sums to one."""
    rows = [
        (f"{colour} {kind}", theme, colour, round(price * factor, 2))
        for theme, kinds in THEMES.items()
        for kind, price in kinds.items()
        for colour, factor in COLOURS.items()
    ]
    appeal = np.random.default_rng(0).lognormal(0, 0.6, len(rows))
    table = pl.DataFrame(rows, schema=["name", "category", "colour", "price"], orient="row")
    return table.with_row_index("item_id", 1001).with_columns(
        pl.col("item_id").cast(pl.String), appeal=appeal / appeal.sum()
    )


def price_list() -> pl.DataFrame:
    """item_id, name and price: the range, and for each kind a limited edition in a shade that nothing else has."""
    shades = "Amber Azure Beige Bronze Coral Cream Ebony Gold Indigo Ivory Jade Khaki Lilac Lime Mauve Mint Navy Ochre"
    shades += " Olive Peach Plum Ruby Sage Teal"
    usual = [(kind, price) for kinds in THEMES.values() for kind, price in kinds.items()]
    editions = [
        (f"L{number}", f"{shade} {kind}", round(price * (0.9 + number % 5 / 10), 2))
        for number, (shade, (kind, price)) in enumerate(zip(shades.split(), usual, strict=True))
    ]
    columns = ["item_id", "name", "price"]
    return pl.concat([products().select(columns), pl.DataFrame(editions, columns, orient="row")])
