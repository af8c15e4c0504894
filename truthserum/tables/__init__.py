"""Tables as people save them. A format's library is imported only when a file of that format is met."""

from truthserum.tables.options import FORMATS, ReadOptions
from truthserum.tables.reader import read_batches, read_table
from truthserum.tables.table import Table
from truthserum.tables.writer import open_writer

__all__ = ["FORMATS", "ReadOptions", "Table", "open_writer", "read_batches", "read_table"]
