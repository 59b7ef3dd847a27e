"""Answers from a model of visits: whether, where next, what rating and what category."""
