"""What Snakemake shows while jobs run: progress, warnings and errors. Its log file still gets everything."""

import logging
import time

from snakemake.logging import logger

PROGRESS_SECONDS = 5
ROUTINE_EVENTS = ("job_info", "job_started", "job_finished")
ROUTINE_WORDS = ("Select jobs to execute", "Touching output file")


def quieten() -> None:
    shown = time.monotonic()

    def is_news(record: logging.LogRecord) -> bool:
        nonlocal shown
        details = vars(record)
        if details.get("event") == "progress":
            if due := details["done"] == details["total"] or time.monotonic() > shown + PROGRESS_SECONDS:
                shown = time.monotonic()
            return bool(due)
        routine = details.get("event") in ROUTINE_EVENTS or str(record.msg).startswith(ROUTINE_WORDS)
        return not routine or bool(details.get("job_msg"))  # The `message` of a rule that the user has added.

    for handler in logger.handlers:
        if handler.name == "DefaultStreamHandler":
            handler.addFilter(is_news)
