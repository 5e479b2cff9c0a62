"""A Dask cluster for the benchmarks and the tests."""

import logging
from contextlib import contextmanager


@contextmanager
def loopback_client():
    """Two worker processes. Dask's defaults would listen on every interface."""
    from distributed import Client, LocalCluster

    logging.getLogger("distributed").propagate = False  # a peer turns the root logger up
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        silence_logs=logging.CRITICAL,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )
    with cluster, Client(cluster) as client:
        yield client
