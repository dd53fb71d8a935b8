"""Reading tables as people save them, and writing them back with new columns."""

from kohort.io.tables.reading import EXAMPLES, read_table
from kohort.io.tables.table import Reading, Table
from kohort.io.tables.writing import STANDARD_OUTPUT, check_writable, write_table

__all__ = [
    "EXAMPLES",
    "STANDARD_OUTPUT",
    "Reading",
    "Table",
    "check_writable",
    "read_table",
    "write_table",
]
