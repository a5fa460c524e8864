"""Tables as people and their tools save them, in and out."""

from swathe.files.tables.headers import DELIMITERS, HEADER_WITHIN, cells_of
from swathe.files.tables.reading import TableSource, describe_source, read_sheet
from swathe.files.tables.sheet import MISSING, NUMBER, Sheet, fold
from swathe.files.tables.text import parse_sheet
from swathe.files.tables.writing import guard_text, unguard_text, write_table

__all__ = [
    "DELIMITERS",
    "HEADER_WITHIN",
    "MISSING",
    "NUMBER",
    "Sheet",
    "TableSource",
    "cells_of",
    "describe_source",
    "fold",
    "guard_text",
    "parse_sheet",
    "read_sheet",
    "unguard_text",
    "write_table",
]
