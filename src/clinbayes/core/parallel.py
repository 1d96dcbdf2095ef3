"""Independent tasks over cores or a cluster. Joblib and Dask do the scheduling."""

from collections.abc import Callable, Iterable

from clinbayes.core.errors import InputError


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
        The address of a Dask scheduler, whose workers have clinbayes installed. A lost worker's tasks run again.
    """
    if jobs == 0 or jobs < -1:
        raise InputError(f"The number of jobs is 1 or more, or -1 for one per core, not {jobs}.")
    if jobs == 1 and scheduler is None:
        return [function(task) for task in tasks]
    import joblib

    calls = (joblib.delayed(function)(task) for task in tasks)
    if scheduler is None:
        return joblib.Parallel(jobs)(calls)
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A scheduler needs Dask: install clinbayes with its 'cluster' extra.") from None
    try:
        client = Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler!r}: {error}") from None
    with client, joblib.parallel_config(backend="dask"):
        return joblib.Parallel(-1)(calls)
