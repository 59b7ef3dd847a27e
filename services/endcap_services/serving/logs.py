"""The server's log, on standard error."""

import logging

from pythonjsonlogger.json import JsonFormatter

from endcap_services.text import plain


class _TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        return plain(super().formatMessage(record))


def start_logging(log_format: str) -> None:
    handler = logging.StreamHandler()
    if log_format == "json":
        names = {"levelname": "level", "process": "pid", "name": "logger"}
        formatter = JsonFormatter("%(levelname)s%(process)d%(name)s%(message)s", rename_fields=names, timestamp="time")
        handler.setFormatter(formatter)
    else:
        handler.setFormatter(_TextFormatter("%(asctime)s %(levelname)s [%(process)d] %(message)s"))
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("endcap_services").setLevel(logging.INFO)
