"""Answers a file of questions with a registered model, for every `endcap predict` task."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from endcap_services.registry.records import PRODUCTION
from endcap_services.registry.registry import Registry
from endcap_training.data.reader import Reader
from endcap_training.data.roles import Role
from endcap_training.data.table import Table
from endcap_training.data.writer import write_csv

CHUNK_ROWS = 50_000


@dataclass(frozen=True)
class Task:
    family: str
    #: The columns of the question file.
    roles: tuple[Role, ...]
    #: (the family's Api, the questions, the task's options) → the answers in parts, of which there is at least one.
    answer: Callable[..., Iterator[pl.DataFrame]]


def predict_file(
    task: Task,
    home: Path,
    questions: Path,
    output: Path,
    *,
    version: str = PRODUCTION,
    reader: Reader | None = None,
    **options: Any,
) -> int:
    """Write the answers to `output` as CSV, and return how many rows they have."""
    reader = reader or Reader()
    registry = Registry(home)
    chosen = registry.get(task.family, version)
    table = reader.read_questions(questions, task.roles)
    reader.check_column_choices()
    api = registry.load(chosen, registry.live_resources())
    return write_csv(task.answer(api, table, **options), output)


def chunks(questions: Table | pl.DataFrame, rows: int = CHUNK_ROWS) -> Iterator[pl.DataFrame]:
    """The rows in parts. No rows give one empty part, so that the answer still has a header."""
    frame = questions.frame if isinstance(questions, Table) else questions
    for start in range(0, max(frame.height, 1), rows):
        yield frame.slice(start, rows)
