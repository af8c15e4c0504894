"""Logs: one JSON object a line, on standard error, with no row and no key in them."""

import logging
import traceback
from datetime import UTC, datetime

import orjson


class _Events:
    """`log.info("model_served", model=name)`: a stable word, and facts to filter by."""

    _logger = logging.getLogger("truthserum")

    def info(self, event: str, **facts: object) -> None:
        self._logger.info(event, extra={"facts": facts})

    def warning(self, event: str, **facts: object) -> None:
        self._logger.warning(event, extra={"facts": facts})

    def error(self, event: str, exception: BaseException | None = None, **facts: object) -> None:
        self._logger.error(event, exc_info=exception, extra={"facts": facts})


log = _Events()


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            "process": record.process,
            **getattr(record, "facts", {}),
        }
        if record.exc_info and (exception := record.exc_info[1]) is not None:
            # An exception's message often quotes the value at fault.
            line["exception"] = type(exception).__name__
            frames = traceback.extract_tb(exception.__traceback__)
            line["traceback"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        return orjson.dumps(line).decode()


LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": _JsonFormatter}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"truthserum": {"level": "INFO"}},
}
