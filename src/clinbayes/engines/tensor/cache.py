"""Rewritten graphs, kept on disk beside PyTensor's machine code. Rewriting is most of a warm compilation."""

import hashlib
import pickle
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache, wraps
from pathlib import Path
from typing import Any

import pymc as pm
import pytensor
from pytensor.graph.fg import FrozenFunctionGraph

MAX_FILES = 500
_MAX_BYTES = 2**21
_DIGEST_BYTES = hashlib.sha256().digest_size


def folder() -> Path:
    """Where the files are."""
    return Path(pytensor.config.compiledir, "clinbayes")


@cache
def code_version() -> str:
    """A text that changes with any edit to the code that builds the cached functions."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return f"{hashlib.sha256(sources).hexdigest()} {pm.__version__} {pytensor.__version__} {pytensor.config.floatX}"


def remembered(build: Callable[..., Any]) -> Callable[..., Any]:
    """Cache ``build(graph, *options)``, a PyTensor function, in this process and for later ones.

    The graph must hold no data: see `separation.split`. A file is used only if it is intact and the graph in it
    equals the one asked for. Files appear whole, so runs can share the folder, and one that cannot be read or
    written costs only time.
    """

    @lru_cache(maxsize=128)
    @wraps(build)
    def cached(graph: FrozenFunctionGraph, *options: Any) -> Any:
        outline = [
            (str(node.op), [f"{each.type} {getattr(each, 'data', '')}" for each in node.inputs])
            for node in graph.toposort()
        ]
        key = hashlib.sha256(repr((build.__name__, options, code_version(), outline)).encode()).hexdigest()
        path = folder() / f"{key}.pickle"
        with suppress(Exception):  # unpickling can raise anything
            stored_key, stored_graph, stored_function = pickle.loads(_read(path))
            if stored_key == key and stored_graph == graph:
                return pickle.loads(stored_function)
        function = build(graph, *options)
        with suppress(OSError, pickle.PicklingError, AttributeError, TypeError, RecursionError):
            _store(path, pickle.dumps((key, graph, pickle.dumps(function))))
        return function

    return cached


@contextmanager
def nothing_on_disk() -> Iterator[None]:
    """Keep machine code out of Numba's cache, for a graph whose constants may be somebody's data."""
    with pytensor.config.change_flags(numba__cache=False):
        yield


def _read(path: Path) -> bytes:
    stored = path.read_bytes()
    if hashlib.sha256(stored[_DIGEST_BYTES:]).digest() != stored[:_DIGEST_BYTES]:
        raise OSError(f"{path} is damaged.")
    return stored[_DIGEST_BYTES:]


def _store(path: Path, content: bytes) -> None:
    if len(content) > _MAX_BYTES:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(uuid.uuid4().hex)
    try:
        partial.write_bytes(hashlib.sha256(content).digest() + content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    if len(files := list(path.parent.iterdir())) > MAX_FILES:
        min(files, key=lambda file: file.stat().st_mtime).unlink()
