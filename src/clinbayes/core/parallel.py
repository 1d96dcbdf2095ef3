"""Independent tasks over cores or a cluster. Joblib and Dask do the scheduling."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from clinbayes.core.errors import InputError, ResourceError
from clinbayes.core.machine import one_thread

PATIENCE = 10  # seconds to wait for a scheduler, and for a worker when it has none


def spread[T, R](
    function: Callable[[T], R], tasks: Iterable[T], jobs: int = 1, scheduler: str | None = None
) -> list[R]:
    """``[function(task) for task in tasks]``, in that order however it is run.

    A task that needs randomness carries its own seed, so results do not depend on the workers.

    Parameters
    ----------
    jobs
        Processes on this machine; -1 for one per core.
    scheduler
        The address of a Dask scheduler, whose workers have clinbayes installed. A lost worker's tasks run again;
        with no worker left, a `ResourceError` is raised.
    """
    if jobs == 0 or jobs < -1:
        raise InputError(f"The number of jobs is 1 or more, or -1 for one per core, not {jobs}.")
    if jobs == 1 and scheduler is None:
        return [function(task) for task in tasks]
    if scheduler is not None:
        return _on_cluster(function, tasks, scheduler)
    import joblib

    return joblib.Parallel(jobs)(joblib.delayed(function)(task) for task in tasks)


def _on_cluster[T, R](function: Callable[[T], R], tasks: Iterable[T], scheduler: str) -> list[R]:
    try:
        from distributed import Client, wait
    except ImportError:
        raise InputError("A scheduler needs Dask: install clinbayes with its 'cluster' extra.") from None
    try:
        client = Client(scheduler, timeout=PATIENCE)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler!r}: {error}") from None
    with client:
        futures = client.map(_run, [partial(function, task) for task in tasks], pure=False)
        while not all(future.done() for future in futures):
            try:
                client.wait_for_workers(1, timeout=PATIENCE)
            except TimeoutError:
                raise ResourceError(
                    f"The Dask scheduler at {scheduler!r} has had no workers for {PATIENCE:g} seconds. "
                    f"Start one with `dask worker {scheduler}`, or leave out the scheduler to run on this machine."
                ) from None
            with suppress(TimeoutError):
                wait(futures, timeout=1)
        return client.gather(futures)


def _run[R](call: Callable[[], R]) -> R:
    """Dask would look inside a bare task, such as a tuple, for tasks of its own."""
    with one_thread():
        return call()
