"""Starting the workers of a large study while the main process imports its libraries."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from itertools import islice

from .parser import Config

MIN_FILE_COUNT = 150  # A study of this many files nearly always uses the workers.
WORKER_MODULES = {"images": "lotkit.image.transport", "surfaces": "lotkit.surface.sample"}


@contextmanager
def start_workers(config: Config) -> Iterator[None]:
    """Have joblib's reusable workers import their solver in this context, if they are needed."""
    module = WORKER_MODULES.get(config.command)
    paths = islice(config.inputs[0].rglob("*"), MIN_FILE_COUNT) if module else ()
    if len(list(paths)) < MIN_FILE_COUNT:
        yield
        return
    from joblib import Parallel, delayed, effective_n_jobs  # too slow to import for --help

    worker_count = effective_n_jobs(config.n_jobs or -1)
    tasks = [delayed(_import_solver)(module)] * worker_count
    results = Parallel(worker_count, return_as="generator")(tasks)
    try:
        yield
        list(results)
    finally:
        with warnings.catch_warnings(action="ignore"):  # of the tasks that Ctrl-C cancels
            results.close()


def _import_solver(module: str) -> None:
    """Import ``module`` without returning it, since a module cannot be pickled."""
    import_module(module)
