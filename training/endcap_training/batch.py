"""Answers a file of questions with a registered model, for every `endcap predict` task."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from endcap_services.errors import InvalidArgumentError
from endcap_services.registry.records import PRODUCTION
from endcap_services.registry.registry import Registry
from endcap_training.data.listing import covers
from endcap_training.data.questions import Questions
from endcap_training.data.reader import Reader
from endcap_training.data.roles import Role
from endcap_training.data.writer import write_csv
from endcap_training.portable import PortableModel
from endcap_training.workers import current_cluster, map_jobs


def _as_given(questions: Questions) -> Iterable[pl.DataFrame]:
    return questions.parts


@dataclass(frozen=True)
class Task:
    family: str
    #: The columns of the question file.
    roles: tuple[Role, ...]
    #: (the family's Api, a chunk of questions, the file's header by role, the task's options) → their answers.
    answer: Callable[..., pl.DataFrame]
    chunk_rows: int = 50_000
    #: Checks the file as a whole, and gives a row for each question.
    arrange: Callable[[Questions], Iterable[pl.DataFrame]] = _as_given

    def chunks(self, questions: Questions) -> Iterator[pl.DataFrame]:
        """No rows give one empty chunk, so that the answer still has a header."""
        for part in self.arrange(questions):
            for start in range(0, max(part.height, 1), self.chunk_rows):
                yield part.slice(start, self.chunk_rows)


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
    if covers(questions, output):
        raise InvalidArgumentError("--output", "it would replace the input, or be read as part of it next time")
    if output.exists() and not output.is_file():
        raise InvalidArgumentError("--output", "must be an ordinary file, as it is written whole or not at all")
    reader = reader or Reader()
    registry = Registry(home)
    chosen = registry.get(task.family, version)
    asked = reader.read_questions(questions, task.roles)
    reader.check_column_choices()
    api, columns = registry.load(chosen, registry.live_resources()), asked.table.columns
    if current_cluster():
        model = PortableModel.of(registry, chosen)
        answers = map_jobs(lambda chunk: task.answer(model.api, chunk, columns, **options), task.chunks(asked))
    else:
        answers = (task.answer(api, chunk, columns, **options) for chunk in task.chunks(asked))
    return write_csv(answers, output)
