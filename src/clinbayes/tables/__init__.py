"""The one reader of users' tables: CSV, TSV, XLSX, standard input and DataFrames."""

from clinbayes.tables.cells import Source
from clinbayes.tables.layout import read_table
from clinbayes.tables.sheet import Sheet

__all__ = ["Sheet", "Source", "read_table"]
