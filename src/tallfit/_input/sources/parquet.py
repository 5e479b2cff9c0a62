"""Reading a pyarrow Dataset a little at a time."""

import contextlib
from collections.abc import Iterable, Iterator
from itertools import accumulate, groupby, islice
from typing import Any

from ..._engine.passes.threads import run_each


def _with_footers(files: Iterator[Any]) -> Iterator[Any]:
    """Read on threads, a few ahead. The files keep them, so the scan does not read them again."""
    count = 1
    while some := [*islice(files, count)]:
        shares = [some[start : start + 8] for start in range(0, len(some), 8)]
        run_each(lambda share: [each.ensure_complete_metadata() for each in share], shares, None)
        yield from some
        count = min(4 * count, 128)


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


def _parquet_files(dataset: Any) -> Iterator[Any] | None:
    import pyarrow.dataset as ds

    if isinstance(getattr(dataset, "format", None), ds.ParquetFileFormat):
        with contextlib.suppress(ValueError):  # a filtered dataset does not give them out
            return _with_footers(iter(dataset.get_fragments()))
    return None


def _of_files(dataset: Any, files: list[Any]) -> Any:
    import pyarrow.dataset as ds

    return ds.FileSystemDataset(files, dataset.schema, dataset.format, dataset.filesystem)


def _constants(file: Any, columns: list[str]) -> tuple[Any, ...] | None:
    """The one value that each column has, if the file's path or its footer shows that."""
    import pyarrow.dataset as ds

    keys, footer = ds.get_partition_keys(file.partition_expression), file.metadata
    stored = {footer.schema.column(j).path: j for j in range(footer.num_columns)}
    constants: list[Any] = []
    for name in columns:
        values = {keys[name]} if name in keys else set()
        for group in range(footer.num_row_groups) if name in stored and name not in keys else ():
            known = footer.row_group(group).column(stored[name]).statistics
            if not (known and known.has_min_max):
                return None
            values |= {(each, str(known.logical_type)) for each in (known.min_raw, known.max_raw)}
        if len(values) != 1 or not footer.num_rows:
            return None
        constants += values
    return tuple(constants)


def without_repeated_files(dataset: Any, columns: list[str]) -> Any:
    """A Dataset with every value of these columns, less the files that only repeat one."""
    files, kept = _parquet_files(dataset), dict[Any, Any]()
    if files is None or any(
        getattr(dataset.schema.field(each).type, "ordered", False) for each in columns
    ):
        return dataset
    for number, file in enumerate(files):
        kept.setdefault(_constants(file, columns) or number, file)
    return _of_files(dataset, [*kept.values()])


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
    if (files := _parquet_files(dataset)) is None:
        yield from dataset.to_batches(**scan, use_threads=False)
        return
    for run in _runs(files, 2 * rows):
        if len(run) == 1:
            yield from run[0].to_batches(schema=dataset.schema, **scan)
        else:
            yield _of_files(dataset, run).to_table(columns=columns)
