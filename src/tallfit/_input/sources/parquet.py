"""Reading a pyarrow Dataset a little at a time."""

import contextlib
from collections.abc import Iterator
from itertools import accumulate, groupby
from typing import Any


def _row_group_runs(file: Any, rows: int) -> Iterator[Any]:
    """A Parquet file as runs of whole row groups, of about this many rows."""
    starts = accumulate((group.num_rows for group in file.row_groups), initial=0)
    for _, run in groupby(zip(file.row_groups, starts, strict=False), lambda each: each[1] // rows):
        yield file.subset(row_group_ids=[group.id for group, _ in run])


def _has_own_options(file_format: Any) -> bool:
    """Options given to a scan replace the Dataset's, such as page checksums and decryption."""
    own = file_format.default_fragment_scan_options
    keys = ("parquet_decryption_config", "decryption_properties")
    with contextlib.suppress(NotImplementedError):  # built without encryption
        if any(getattr(own, name) is not None for name in keys):
            return True
    return not own.equals(type(own)())


def dataset_batches(dataset: Any, columns: list[str], rows: int) -> Iterator[Any]:
    """Left to itself, pyarrow's threaded scan runs gigabytes ahead of a slower consumer.

    So it is given a few row groups at a time, or else only one thread.
    """
    import pyarrow.dataset as ds

    scan = {"columns": columns, "batch_size": rows, "batch_readahead": 1, "fragment_readahead": 1}
    is_parquet = isinstance(getattr(dataset, "format", None), ds.ParquetFileFormat)
    if is_parquet and not _has_own_options(dataset.format):
        scan["fragment_scan_options"] = ds.ParquetFragmentScanOptions(
            pre_buffer=False, use_buffered_stream=True, buffer_size=1 << 16
        )
    try:
        files = dataset.get_fragments()
    except ValueError:  # a filtered dataset does not give them out
        is_parquet = False
    if not is_parquet:
        yield from dataset.to_batches(**scan, use_threads=False)
        return
    for file in files:
        for run in _row_group_runs(file, 2 * rows):
            yield from run.to_batches(schema=dataset.schema, **scan)
