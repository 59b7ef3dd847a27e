"""How a customer is named wherever Endcap stores something about them outside a model."""

import hashlib


def person_key(customer_id: str) -> str:
    """Stands for a canonical customer or user id in feedback, in Redis keys and on the list of the forgotten."""
    return hashlib.blake2b(customer_id.encode(), digest_size=16, person=b"endcap").hexdigest()
