"""Reading a pyarrow Dataset a little at a time."""

import contextlib
from collections.abc import Iterable, Iterator
from itertools import accumulate, groupby
from typing import Any


def _runs(files: Iterable[Any], rows: int) -> Iterator[list[Any]]:
    """Lists of fragments, of about this many rows: small files whole, and large ones in parts."""
    run: list[Any] = []
    held = 0
    for file in files:
        groups = file.row_groups
        starts = accumulate((group.num_rows for group in groups), initial=0)
        for _, pairs in groupby(zip(groups, starts, strict=False), lambda each: each[1] // rows):
            own = [group for group, _ in pairs]
            size = sum(group.num_rows for group in own)
            if run and held + size > rows:
                yield run
                run, held = [], 0
            run.append(
                file
                if len(own) == len(groups)
                else file.subset(row_group_ids=[each.id for each in own])
            )
            held += size
    if run:
        yield run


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
    for run in _runs(files, 2 * rows):
        if len(run) == 1:
            yield from run[0].to_batches(schema=dataset.schema, **scan)
        else:
            part = ds.FileSystemDataset(run, dataset.schema, dataset.format, dataset.filesystem)
            yield part.to_table(columns=columns)
