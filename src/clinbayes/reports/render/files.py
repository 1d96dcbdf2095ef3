"""Output files appear whole or not at all."""

import os
import tempfile
import uuid
from pathlib import Path

from clinbayes.core.errors import InputError
from clinbayes.reports.report import PathLike


def require_writable(path: PathLike) -> None:
    """Refuse a path that cannot be written, before any computing is spent."""
    path = Path(path)
    try:
        if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
            raise InputError(f"Cannot write {str(path)!r}: it is read-only or not a file. Choose another name.")
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"Cannot write {str(path)!r}: {error.strerror}. Choose another folder.") from None


def write(path: PathLike, content: bytes) -> None:
    """Write beside the target, then move into place."""
    require_writable(path)
    target = Path(path).resolve()
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)
