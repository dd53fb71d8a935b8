"""Starting a Dask cluster on this machine."""

import logging

from distributed import LocalCluster


def local_cluster(workers: int | None = None) -> LocalCluster:
    """Worker processes that listen on loopback alone, with no dashboard."""
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=workers and 1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # its health routes remain
        silence_logs=logging.ERROR,
    )
