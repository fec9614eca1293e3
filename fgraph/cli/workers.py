"""Run a task on many inputs, here, in worker processes or on a Dask cluster, keeping the order."""

import os
import warnings
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager

from fgraph.cli.console import abruptly_interruptible
from fgraph.cli.task import Outcome, Task
from fgraph.errors import FgraphError

_CONNECT_SECONDS = 10


def outcomes(
    task: Task, names: Sequence[str], jobs: int, scheduler: str | None
) -> Generator[Outcome, None, None]:
    """Yield each input's outcome in order, as soon as it and those before it are done."""
    if scheduler:
        with _dask_backend(scheduler) as death:
            yield from _in_workers(task, names, -1, death, remote=True)
    elif jobs > 1 and len(names) > 1:
        yield from _in_workers(task, names, min(jobs, len(names)), BrokenProcessPool, remote=False)
    else:
        for name in names:
            with abruptly_interruptible():
                outcome = task.attempt(name)
            yield outcome


def _in_workers(
    task: Task, names: Sequence[str], jobs: int, death: type[Exception], *, remote: bool
) -> Iterator[Outcome]:
    """A dead worker takes the whole pool with it, so the next input is then tried on its own."""
    from joblib import Parallel, delayed

    done, alone = 0, False
    while done < len(names):
        calls = (
            delayed(_attempt)(task, name, task.pack(name) if remote else None, jobs)
            for name in (names[done : done + 1] if alone else names[done:])
        )
        stream = Parallel(n_jobs=jobs, return_as="generator", batch_size=1)(calls)
        try:
            for outcome in stream:
                done += 1
                yield outcome
            alone = False
        except death:
            if alone:
                yield task.failure(names[done], "its worker died, perhaps for lack of memory")
                done += 1
            alone = not alone
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib warns of cancelled calls
                stream.close()


def _attempt(task: Task, name: str, packed: Mapping[str, bytes] | None, jobs: int) -> Outcome:
    """Tell the engine its share of this machine's cores and memory, then do the work."""
    from joblib import cpu_count

    if packed is not None:
        jobs = cpu_count()  # a cluster is usually run with one task for each core
    os.environ.setdefault("FGRAPH_THREADS", str(max(1, cpu_count() // jobs)))
    os.environ["FGRAPH_JOBS"] = str(jobs)
    return task.attempt(name, packed)


@contextmanager
def _dask_backend(address: str) -> Iterator[type[Exception]]:
    """Send joblib's calls to a cluster; yield the exception that says a worker died there."""
    from joblib import parallel_config

    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise FgraphError("--scheduler needs Dask: install the package 'distributed'") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise FgraphError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client, parallel_config(backend="dask"):
        yield KilledWorker
