"""Synthetic files, under the names that the manual gives them."""

import gzip
import shutil
from datetime import date

import polars as pl
import trustme

from endcap_training.data.synthetic import orders, products, reviews, sales

SMALL_FILES = {
    "carts.csv": "cart_id,item_id\n1,1001\n1,1006\n",
    "categories.csv": "category,category_name\nTea,Kitchen - Tea\n",
    "new_products.csv": "description\nYellow Teapot\n",
    "pairs.csv": "shop_id,item_id\n1,1001\n",
    "pairs_Visit.txt": "userID-businessID,prediction\nU0-B8\n",
    "shops.csv": "shop_id,shop_name\n1,Leeds Mall\n2,York High Street\n",
    "stock.csv": "item_id,stock\n1006,0\n",
    "token": "a-token-of-sixteen-letters\n",
    "users.csv": "user_id\nU0\n",
}


def write_exports(folder):
    for name, text in SMALL_FILES.items():
        (folder / name).write_text(text)

    lines, sold = orders.orders(), sales.sales()
    lines.write_csv(folder / "orders.csv")
    lines.write_excel(folder / "online_retail.xlsx")
    products.products().write_csv(folder / "products.csv")
    sold.write_csv(folder / "sales.csv")
    sold.write_parquet(folder / "sales.parquet")
    sales.catalogue().write_csv(folder / "items.csv")
    sales.sales(months=25).filter(pl.col("date") >= date(2025, 1, 1)).write_csv(folder / "last_month.csv")
    records = reviews.reviews().with_columns(pl.col("date").cast(pl.String)).iter_rows(named=True)
    (folder / "train.json.gz").write_bytes(gzip.compress("".join(f"{record!r}\n" for record in records).encode()))

    (folder / "exports").mkdir()
    lines.rename({"item_id": "Artikel"}).write_csv(folder / "exports" / "orders.csv")
    for name in ("sales.csv", "items.csv"):
        shutil.copy(folder / name, folder / "exports")

    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    keys = {
        "callers.pem": authority.cert_pem,
        "server.pem": issued.cert_chain_pems[0],
        "server.key": issued.private_key_pem,
    }
    for name, blob in keys.items():
        blob.write_to_path(folder / name)
