"""A small, seeded, synthetic shop with planted patterns, for the demo and the tests. Nothing in it is real."""
