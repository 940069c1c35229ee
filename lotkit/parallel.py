"""The one loop over samples: parallel through joblib, with a progress bar."""

from collections.abc import Callable, Collection, Iterator
from itertools import batched

from joblib import Parallel, delayed, effective_n_jobs
from tqdm import tqdm

# Batches bound the results held in memory on every back end; joblib's generator output is not
# available on "multiprocessing". At this size, workers idle for about 2% of a batch.
CHUNKS_PER_WORKER = 32
MIN_CHUNKS_PER_WORKER = 8  # A short loop gets smaller chunks, so that the workers finish together.


def parallel_map[Item, Result](
    function: Callable[[Item], Result],
    items: Collection[Item],
    n_jobs: int | None = None,
    description: str = "",
    max_chunk_size: int | None = None,
) -> Iterator[Result]:
    """Yield ``function(item)`` for each item, in order.

    ``joblib.parallel_config`` chooses the back end. A progress bar appears once the loop has run
    for two seconds; set the environment variable ``TQDM_DISABLE=1`` to hide it. Warnings raised in
    a worker process do not reach the caller, so return a flag and warn from the results.

    A worker receives up to ``max_chunk_size`` items with each copy of ``function``. By default
    joblib increases the chunk from one item in every loop, which is slow if ``function`` holds much
    data or an item takes only milliseconds.
    """
    worker_count, chunk_size = effective_n_jobs(n_jobs), None
    if max_chunk_size and worker_count > 1:
        even_size = len(items) // (MIN_CHUNKS_PER_WORKER * worker_count)
        chunk_size = min(even_size, max_chunk_size) or 1
    batch_size = CHUNKS_PER_WORKER * worker_count * (chunk_size or 1)
    progress = tqdm(total=len(items), desc=description, delay=2, leave=False)

    def create_task(item: Item) -> tuple:
        progress.update()
        return delayed(function)(item)

    with progress, Parallel(n_jobs, batch_size=chunk_size or "auto") as parallel:
        for batch in batched(items, batch_size, strict=False):
            yield from parallel(map(create_task, batch))
