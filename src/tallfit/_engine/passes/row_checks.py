"""A pass that only refuses bad rows, counts them, and tells which targets share their gaps."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..._kernels.layout.state_layout import HEADER, NOBS_WORD
from ..._kernels.read.checking import scan_rows
from ..data.block import Block
from ..data.labels import number_keys
from ..data.tally import Tally
from .source import reduce_block
from .workspace import failure, open_walk

_NO_GAPS = np.zeros(0, np.int64)


class Checked(NamedTuple):
    """A *class* is some targets that are present in just the same rows.

    complete  rows that every target uses
    classes   each target's, numbered in order of first sight
    """

    tally: Tally
    complete: int
    classes: np.ndarray


def _scanned(drops: bool, by_target: bool, block: Block) -> tuple[Tally, int, np.ndarray]:
    header = np.zeros(HEADER)
    gaps = np.zeros(block.schema.q + 1, np.int64) if by_target else _NO_GAPS
    for piece in block.pieces():
        walk = open_walk(piece, drops)
        if status := scan_rows(walk, piece.rows, header, piece.first_row, gaps):
            raise failure(status, walk, piece, drops)
    return Tally.read(header), int(header[NOBS_WORD]), gaps


def check_rows(block: Block, drops: bool, threads: int | None) -> Checked:
    """In input order, so that an error names the first bad row. Each target drops its own."""
    schema, by_target = block.schema, drops and block.schema.m > 1
    tally, complete, gaps = reduce_block(
        block,
        partial(_scanned, drops, by_target),
        lambda a, b: (a[0].then(b[0]), a[1] + b[1], a[2] + b[2]),
        threads,
    )
    if not by_target:
        return Checked(tally, complete, np.zeros(schema.m, np.int64))
    classes, firsts = number_keys(gaps[-schema.m :])
    if gaps[0] and len(firsts) > 1:  # an infinity, in a row that only some targets may drop
        names = schema.targets
        for places in targets_by_class(classes):
            for piece in block.pieces():
                own = piece.with_targets(places)
                named = own.schema._replace(given_targets=tuple(names[j] for j in places))
                _scanned(True, False, own._replace(schema=named))
    return Checked(tally, complete, classes)


def targets_by_class(classes: np.ndarray) -> list[np.ndarray]:
    if not classes.any():
        return [np.arange(len(classes))]
    return np.split(np.argsort(classes, kind="stable"), np.cumsum(np.bincount(classes))[:-1])
