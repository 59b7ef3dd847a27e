"""Tells fees, postage, vouchers and book-keeping entries from products, by rules that name no shop's codes.

The words are the hard part: a carriage clock, a fence post and a quick charge cable are all products. So a word with
one meaning counts when it is the noun that the name is about, and a word with several only when nothing else is there.
"""

import re

import polars as pl

from endcap_services.predictors.text import words_of


def _vocabulary(words: str) -> frozenset[str]:
    return frozenset(words.split())


#: A name whose main noun is one of these is a charge: "Amazon fee", "Postage to Norway".
_PLAIN = _vocabulary(
    """postage shipping fee fees surcharge surcharges voucher vouchers coupon coupons adjustment adjustments rounding
    gratuity donation giftcard versand versandkosten gebühr gebühren gutschein geschenkgutschein livraison envío envio
    spedizione frete verzendkosten cadeaubon frakt доставка 送料 手数料 运费"""
)
#: These make a charge only with each other and with qualifiers: "Next day carriage", "Bank charges".
_AMBIGUOUS = _vocabulary(
    """post carriage delivery freight charge charges handling packing courier tax taxes vat tip tips duty deposit manual
    sample samples misc miscellaneous adjust debt discount discounts commission refund insurance credit
    porto pfand rabatt frais descuento sconto desconto korting скидка"""
)
#: They can stand on either side of the noun.
_QUALIFIERS = _vocabulary(
    """and next same day days working standard express priority economy overnight saturday sunday weekend first second
    st nd class tracked signed recorded special international domestic overseas local online web dotcom flat rate free
    extra additional late cost costs amount entry uk eu us usa europe royal mail ups dhl dpd fedex usps zone minimum"""
)
#: They can only stand before it: a bag charge is a charge, and a shipping bag is a bag.
_LEADING = _vocabulary(
    """bank card payment sales customs import bottle bag small order item home store service bad staff member loyalty
    trade promo"""
)
_GIFT_CREDIT = re.compile(r"\b(e ?)?gift ?(card|certificate|token)s?\b")
_AMOUNT = re.compile(r"[$£€¥₹]\s*\d|\d\s*([$£€¥₹]|usd|eur|gbp)", re.IGNORECASE)
#: What follows one of these only qualifies the name: "Mug with free shipping", "Shipping (zone 2)".
_ASIDE = re.compile(r"\s[-–+]\s|[(:,]|\s(?:to|for|with|by|via|incl?|including|plus|free|no|de)\b", re.IGNORECASE)


def find_charges(lines: pl.DataFrame, catalog: pl.DataFrame | None = None) -> pl.Series:
    """The items in `lines` or `catalog` that are not products. Both have item and name, and `lines` has price."""
    price = pl.col("price").drop_nulls()
    items = lines.group_by("item").agg(
        pl.col("name").drop_nulls().mode().min(),
        open_price=(price.n_unique() >= 20) & (price.quantile(0.9) > 5 * price.quantile(0.1)),
    )
    if catalog is not None:
        listed = catalog.select("item", "name", open_price=pl.lit(False))
        both = pl.concat([listed, items]).group_by("item")
        items = both.agg(pl.col("name").drop_nulls().first(), pl.any("open_price"))
    # A word among numbered codes, rung up at any price, is a till's open key in any language.
    numbered = pl.col("item").str.contains(r"\d")
    items = items.with_columns(open_key=(pl.col("open_price") & ~numbered & (numbered.mean() > 0.95)).fill_null(False))
    found = [
        item
        for item, name, open_key in items.select("item", "name", "open_key").iter_rows()
        if open_key or is_charge(name or item) or item.casefold() in _PLAIN
    ]
    return pl.Series(sorted(found), dtype=pl.String)


def is_charge(name: str) -> bool:
    subject = _words(_ASIDE.split(name, maxsplit=1)[0])
    if not subject:
        return False
    if subject[-1] in _PLAIN:
        return True
    telling = _PLAIN | _AMBIGUOUS
    nouns = [word for word in subject if word not in _QUALIFIERS]
    if nouns and nouns[-1] in telling and set(nouns) <= telling | _LEADING:
        # "Manual for the X200" is a book, and "Delivery to Spain" is not.
        return subject == _words(name) or not {"manual", "post", "tips", "tip", "sample", "samples"} & set(subject)
    # "Gift card" is store credit when it has a value or stands alone, and otherwise a card that goes with a gift.
    others, found = _GIFT_CREDIT.subn("", " ".join(subject))
    return bool(found) and (bool(_AMOUNT.search(name)) or set(others.split()) <= _QUALIFIERS | {"digital", "store"})


def _words(text: str) -> list[str]:
    return words_of(re.sub(r"[\d_]+", " ", text))
