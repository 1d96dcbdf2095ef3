"""The keywords of every analysis that reads a table."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, cast

from clinbayes.core.settings import Options

type Where = str | Sequence[str] | Mapping[str, Any]


class FileOptions(TypedDict, total=False):
    """How to read a table; see `read_table`."""

    columns: Mapping[str, str] | None
    sheet: str | None
    where: Where | None
    missing: str | Sequence[str] | None
    zero: str | Sequence[str] | None
    encoding: str | None
    rename: Mapping[str, str] | None


class OptionsWithFile(Options, FileOptions, total=False):
    """The `Options` of every analysis, and the `FileOptions`."""


def file_options(options: Mapping[str, Any]) -> FileOptions:
    """The keywords for `read_table`, out of an analysis's own."""
    return cast(FileOptions, {name: value for name, value in options.items() if name in FileOptions.__annotations__})
