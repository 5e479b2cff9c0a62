"""Every workload, once. asv, pytest-benchmark and the comparison all draw on WORKLOADS."""

from ..race import WORKLOADS
from . import arrays, containers, factors, inference, members, penalties, start_up, streams, tables

__all__ = [
    "WORKLOADS",
    "arrays",
    "containers",
    "factors",
    "inference",
    "members",
    "penalties",
    "start_up",
    "streams",
    "tables",
]
