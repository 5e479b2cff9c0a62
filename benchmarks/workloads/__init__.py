"""Every workload, once. asv, pytest-benchmark and the comparison all draw on WORKLOADS."""

from ..race import WORKLOADS
from . import arrays, inference, members, start_up, streams, tables

__all__ = ["WORKLOADS", "arrays", "inference", "members", "start_up", "streams", "tables"]
