"""Awkward values for any field of any message, found from its descriptor."""

import math

from google.protobuf.descriptor import FieldDescriptor as Field

_TEXTS = [
    *("", " ", "0", "-1", "1.5", "1e400", "NaN", "٣", "²", "9" * 30, "a/b c", "чай ☕", 'say "hi"\\', "%s{}", "../x"),
    *("\0", "a\nb", "\u2028", "x" * 129, "é" * 20_001, "0001-01-01", "9999-12-31", "2023-02-30", ":", ":²", "1", "2"),
]
_NUMBERS = [0.0, -1.0, 0.5, 1.0, 1e-320, 0.1, 50.0, 1e30, 1e308, math.nan, math.inf, -math.inf]
_WHOLE_NUMBERS = [0, 1, 2, -1, 100, 101, 100_000, 2**31 - 1, -(2**31)]
VALUES = {
    Field.TYPE_STRING: _TEXTS,
    Field.TYPE_BYTES: [b"", b"PK\3\4", bytes(range(256)) * 4],
    Field.TYPE_BOOL: [False, True],
    Field.TYPE_FLOAT: _NUMBERS,
    Field.TYPE_DOUBLE: _NUMBERS,
    Field.TYPE_INT32: _WHOLE_NUMBERS,
    Field.TYPE_INT64: [*_WHOLE_NUMBERS, 2**63 - 1, -(2**63)],
    Field.TYPE_ENUM: [0, 1, 2, 3, 99, -1],
}
#: Of every JSON type, for any field.
JSON_VALUES = [
    *(None, True, 0, 7, -1, 2.0, 2.5, 2**31, 10**400, 1e39, math.nan, math.inf, "", "7", "x", "NaN", "\ud800"),
    *([], [None], [1], ["x"], ["\ud800"], ["x", 1], [[]], [{}], [{"x": 1}], {}, {"x": {}}, "2030-01-31T09:00:00Z"),
]


def disturb(message, rng):
    """Give one field, at any depth, an awkward value."""
    if not message.DESCRIPTOR.fields:
        return
    field = rng.choice(message.DESCRIPTOR.fields)
    held = getattr(message, field.name)
    if rng.random() < 0.1:
        message.ClearField(field.name)
    elif field.message_type and field.message_type.GetOptions().map_entry:
        held[rng.choice(_TEXTS)] = rng.choice(_TEXTS)
    elif field.message_type and field.is_repeated:
        disturb(rng.choice(held) if held and rng.random() < 0.7 else held.add(), rng)
    elif field.message_type:
        disturb(held, rng)
    elif field.is_repeated:
        held.append(rng.choice(VALUES[field.type]))
    else:
        setattr(message, field.name, rng.choice(VALUES[field.type]))


def disturb_json(values, descriptor, rng):
    """Give one key of a message's JSON, at any depth, a value of any type."""
    field = rng.choice(descriptor.fields)
    held = values.get(field.name)
    inner = rng.choice(held) if held and isinstance(held, list) else held
    if isinstance(inner, dict) and not field.message_type.GetOptions().map_entry and rng.random() < 0.7:
        disturb_json(inner, field.message_type, rng)
    else:
        values.pop(field.name, None)
        values[rng.choice([field.name, field.json_name])] = rng.choice(JSON_VALUES)
