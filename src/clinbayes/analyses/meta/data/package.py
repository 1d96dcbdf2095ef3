"""The zip that RevMan Web and the Cochrane Library give: a review's data rows, and the settings of its analyses."""

import io
import os
import zipfile
import zlib

from clinbayes.core.errors import InputError
from clinbayes.tables import Content, Source
from clinbayes.tables.cells import MAX_BYTES, check_size, read_bytes

DATA_ROWS, SETTINGS = "data-rows.csv", "overall-estimates-and-settings.csv"


def unpack(source: Source) -> tuple[Source, Content | None]:
    """The data rows and the settings of a data package. Any other source comes back as it is, with no settings."""
    if not isinstance(source, str | os.PathLike | Content):
        return source, None
    name, data = read_bytes(source)
    if not data.startswith(b"PK\x03\x04"):
        return Content(name, data), None
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if "[Content_Types].xml" in archive.namelist():  # a workbook
                return Content(name, data), None
            rows, settings = (_member(name, archive, ending) for ending in (DATA_ROWS, SETTINGS))
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError) as error:
        raise InputError(f"{name} is not a readable zip or workbook. Download or save it again.") from error
    if rows is None:
        raise InputError(
            f"{name} is not an XLSX workbook, nor a RevMan data package, which has a file whose name ends in "
            f"{DATA_ROWS}. Give the table itself, as CSV or XLSX."
        )
    return rows, settings


def _member(name: str, archive: zipfile.ZipFile, ending: str) -> Content | None:
    found = [
        member
        for member in archive.infolist()
        if member.filename.lower().endswith(ending) and not member.filename.startswith("__MACOSX")
    ]
    if len(found) > 1:
        raise InputError(
            f"{name} holds several reviews. Give the zip of one, or one file whose name ends in {DATA_ROWS}."
        )
    if not found:
        return None
    check_size(name, found[0].file_size, MAX_BYTES, "bytes when unpacked")
    with archive.open(found[0]) as file:
        return Content(f"{name}, {found[0].filename.rsplit('/', 1)[-1]}", file.read(MAX_BYTES + 1))
