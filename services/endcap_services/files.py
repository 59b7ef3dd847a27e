"""Writes files whole or not at all, and gets them onto the disk."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from endcap_services.errors import DataError


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[IO[bytes]]:
    """A new file, which takes the place of `path` once the block has ended without an error."""
    scratch = path.parent / f".endcap-{secrets.token_hex(4)}.tmp"
    try:
        with open(scratch, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
        flush(scratch)  # Or a power cut could leave the name with no content.
        scratch.replace(path)
    except OSError as error:
        raise DataError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        scratch.unlink(missing_ok=True)


def flush(*paths: Path) -> None:
    """Gets files and folders onto the disk."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
