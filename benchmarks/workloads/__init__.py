"""Every workload, once. asv, pytest-benchmark and the comparison all draw on WORKLOADS."""

from ..race import WORKLOADS
from . import arrays, factors, inference, members, start_up, streams, tables

__all__ = [
    "WORKLOADS",
    "arrays",
    "factors",
    "inference",
    "members",
    "start_up",
    "streams",
    "tables",
]
