"""A line on the terminal that says what a long run is doing, and for how long it has run."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

PATIENCE = 2.0  # seconds before anything is shown
_INTERVAL = 0.5

_stages: list[str] = []  # the innermost is last


@contextmanager
def stage(doing: str) -> Iterator[None]:
    """Say what is being done, if the run is long and a person is watching. An empty text hides the line."""
    outermost = not _stages and sys.stderr is not None and sys.stderr.isatty()
    finished = threading.Event()
    ticker = threading.Thread(target=_tick, args=[finished], daemon=True)
    _stages.append(doing)
    if outermost:
        ticker.start()
    try:
        yield
    finally:
        _stages.pop()
        finished.set()
        if outermost:
            ticker.join()


def _tick(finished: threading.Event) -> None:
    start, shown = time.monotonic(), ""
    while not finished.wait(_INTERVAL):
        seconds, doing = time.monotonic() - start, "".join(_stages[-1:])
        shown = _replace(shown, f"{doing}: {seconds:.0f} s" if doing and seconds > PATIENCE else "")
    _replace(shown, "")


def _replace(old: str, new: str) -> str:
    if old != new:
        print(f"\r{' ' * len(old)}\r{new}", end="", file=sys.stderr, flush=True)
    return new
