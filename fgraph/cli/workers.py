"""Run jobs here, in worker processes or on a Dask cluster, keeping the order."""

import os
import warnings
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager

from fgraph.cli.console import abruptly_interruptible, announcing_compilation
from fgraph.cli.jobs import Job, Outcome
from fgraph.errors import FgraphError

_CONNECT_SECONDS = 10


def outcomes(
    jobs: Sequence[Job], workers: int, scheduler: str | None
) -> Generator[Outcome, None, None]:
    """Yield each job's outcome in order, as soon as it and those before it are done."""
    if scheduler:
        with _dask_backend(scheduler) as death:
            yield from _in_workers(jobs, None, death)
    elif workers > 1 and len(jobs) > 1:
        yield from _in_workers(jobs, min(workers, len(jobs)), BrokenProcessPool)
    else:
        for job in jobs:
            with abruptly_interruptible():
                outcome = job.attempt()
            yield outcome


def _in_workers(
    jobs: Sequence[Job], local: int | None, death: type[Exception]
) -> Iterator[Outcome]:
    """Use `local` processes, or the cluster if that is None.

    A dead worker takes the whole pool with it, so the next job is then tried on its own.
    """
    from joblib import Parallel, delayed

    done, alone = 0, False
    while done < len(jobs):
        calls = (
            delayed(_attempt)(job if local else job.portable(), local)
            for job in (jobs[done : done + 1] if alone else jobs[done:])
        )
        stream = Parallel(n_jobs=local or -1, return_as="generator", batch_size=1)(calls)
        try:
            for outcome in stream:
                done += 1
                yield outcome
            alone = False
        except death:
            if alone:
                yield jobs[done].failure("its worker died, perhaps for lack of memory")
                done += 1
            alone = not alone
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib warns of cancelled calls
                stream.close()


def _attempt(job: Job, local: int | None) -> Outcome:
    """Tell the engine its share of this machine's cores and memory, then do the work."""
    from joblib import cpu_count

    sharing = local or cpu_count()  # a cluster usually runs one job for each core
    os.environ.setdefault("FGRAPH_THREADS", str(max(1, cpu_count() // sharing)))
    os.environ.setdefault("FGRAPH_JOBS", str(sharing))
    with announcing_compilation():
        return job.attempt()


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
