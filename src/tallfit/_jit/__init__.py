"""Explicit SIMD for Numba. Everything that knows about LLVM is in this package.

A function under `@vectorized` or `@inline` runs once, at compile time, and each
operation on its arguments emits an instruction. So a Python `for` or `if` unrolls
or chooses code, while `with loop(...)` and `with when(...)` happen at run time.
A function under `@kernel` is ordinary Numba.
"""

from .bridge import inline
from .compiler import call, kernel, vectorized
from .crew import CREW_WORDS, Crew, CrewError, hands_of, serve, shared
from .flow import Var, either, loop, loop_while, rarely, when
from .lanes import deinterleave, fold, fold_each, halves, transpose, untranspose
from .memory import Arrays, Codes, Floats, Ints, Record, local_words, prefetch, read
from .registers import (
    any_lane,
    as_bits,
    as_float,
    fma,
    lane_numbers,
    log,
    maximum,
    minimum,
    multiply_add,
    rotate,
    select,
    splat,
    sqrt,
    to_float,
    to_int,
)
from .target import HAS_SPARE_ADDERS, REGISTERS, W

__all__ = [
    "CREW_WORDS",
    "HAS_SPARE_ADDERS",
    "REGISTERS",
    "Arrays",
    "Codes",
    "Crew",
    "CrewError",
    "Floats",
    "Ints",
    "Record",
    "Var",
    "W",
    "any_lane",
    "as_bits",
    "as_float",
    "call",
    "deinterleave",
    "either",
    "fma",
    "fold",
    "fold_each",
    "halves",
    "hands_of",
    "inline",
    "kernel",
    "lane_numbers",
    "local_words",
    "log",
    "loop",
    "loop_while",
    "maximum",
    "minimum",
    "multiply_add",
    "prefetch",
    "rarely",
    "read",
    "rotate",
    "select",
    "serve",
    "shared",
    "splat",
    "sqrt",
    "to_float",
    "to_int",
    "transpose",
    "untranspose",
    "vectorized",
    "when",
]
