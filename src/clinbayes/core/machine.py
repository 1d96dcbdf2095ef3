"""Guards against the state of the machine: other work on its cores, and a cache folder that cannot be written."""

import atexit
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

_THREAD_LIMITS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_started_with_one_thread = threading.Event()
_limited = ContextVar("limited", default=False)  # whether a caller has set the limit already


def start_with_one_thread() -> None:
    """For a program of our own: keep BLAS from starting threads at all, which spares `one_thread` its search."""
    limits = {os.environ.setdefault(name, "1") for name in _THREAD_LIMITS}
    if limits == {"1"} and "numpy" not in sys.modules:
        _started_with_one_thread.set()


@contextmanager
def one_thread() -> Iterator[None]:
    """Multiply matrices on one thread. Ours are small, and on a busy machine BLAS threads wait for each other."""
    if _started_with_one_thread.is_set() or _limited.get():
        yield
        return
    token = _limited.set(True)
    try:
        with _thread_pools().limit(limits=1, user_api="blas"):
            yield
    finally:
        _limited.reset(token)


@cache
def _thread_pools() -> Any:
    import scipy.special  # noqa: F401 (SciPy has a BLAS of its own, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def ensure_writable_cache() -> None:
    """PyTensor cannot be imported unless its cache folder is writable, so give it a temporary one if need be."""
    if "pytensor" in sys.modules:
        return
    flags = os.environ.get("PYTENSOR_FLAGS", "")
    chosen = dict(flag.partition("=")[::2] for flag in flags.split(",")).get("base_compiledir", "~/.pytensor")
    folder = Path(os.path.expanduser(chosen)).absolute()  # noqa: PTH111 (Path's method raises if there is no home)
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    needed = [nearest, *folder.glob("compiledir_*"), *folder.glob("numba")]
    if not all(path.is_dir() and os.access(path, os.W_OK | os.X_OK) for path in needed):
        temporary = tempfile.mkdtemp(prefix="clinbayes-")
        atexit.register(shutil.rmtree, temporary, ignore_errors=True)
        os.environ["PYTENSOR_FLAGS"] = f"{flags},base_compiledir={temporary}".lstrip(",")
