"""Rewritten graphs, kept on disk beside PyTensor's machine code. Rewriting is most of a warm compilation."""

import hashlib
import pickle
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, wraps
from pathlib import Path
from typing import Any

import pymc as pm
import pytensor
from pytensor.graph.fg import FrozenFunctionGraph

import clinbayes

MAX_FILES = 500


def folder() -> Path:
    """Where the files are."""
    return Path(pytensor.config.compiledir, "clinbayes")


def remembered(build: Callable[..., Any]) -> Callable[..., Any]:
    """Cache ``build(graph, *options)``, a PyTensor function, in this process and for later ones.

    A file is used only if the graph in it equals the one asked for. Files appear whole, so runs can share the
    folder, and one that cannot be read or written costs only time.
    """

    @lru_cache(maxsize=128)
    @wraps(build)
    def cached(graph: FrozenFunctionGraph, *options: Any) -> Any:
        versions = clinbayes.__version__, pm.__version__, pytensor.__version__
        outline = [
            (str(node.op), [f"{each.type} {getattr(each, 'data', '')}" for each in node.inputs])
            for node in graph.toposort()
        ]
        key = hashlib.sha256(repr((build.__name__, options, versions, outline)).encode()).hexdigest()
        path = folder() / f"{key}.pickle"
        with suppress(Exception), path.open("rb") as file:  # unpickling can raise anything
            if pickle.load(file) == graph:
                return pickle.load(file)
        function = build(graph, *options)
        with suppress(OSError, pickle.PicklingError, AttributeError, TypeError, RecursionError):
            _store(path, pickle.dumps(graph) + pickle.dumps(function))
        return function

    return cached


def _store(path: Path, content: bytes) -> None:
    if len(content) > 2**21:  # a model with large constants is not worth the disk
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(uuid.uuid4().hex)
    partial.write_bytes(content)
    partial.replace(path)
    if len(files := list(path.parent.iterdir())) > MAX_FILES:
        min(files, key=lambda file: file.stat().st_mtime).unlink()
