"""The one reader of users' tables (CSV, TSV, XLSX, standard input and DataFrames), and counts and effect sizes."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
