"""Tables as people and their tools save them, in and out."""

from swathe.files.tables.reading import TableSource, describe_source, read_sheet
from swathe.files.tables.sheet import Sheet, fold
from swathe.files.tables.text import parse_sheet
from swathe.files.tables.writing import unguard_text, write_table

__all__ = [
    "Sheet",
    "TableSource",
    "describe_source",
    "fold",
    "parse_sheet",
    "read_sheet",
    "unguard_text",
    "write_table",
]
