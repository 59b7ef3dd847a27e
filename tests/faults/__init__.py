"""Crashes, races, a full disk and long runs."""
