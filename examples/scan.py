"""A scan of simulated genotypes in a file, with missing calls and two populations."""

import tempfile
from pathlib import Path

import numpy as np

import tallfit

PEOPLE, VARIANTS, NO_CALL, CAUSAL = 3000, 10_000, -9, [1234, 7777]

rng = np.random.default_rng(0)
population, age = rng.integers(0, 2, PEOPLE), rng.uniform(20, 80, PEOPLE)
frequencies = rng.uniform(0.1, 0.5, (VARIANTS, 2)).astype(np.float32)[:, population]
calls = sum((rng.random(frequencies.shape, np.float32) < frequencies).view(np.int8) for _ in "ab")
trait = 0.4 * calls[CAUSAL].sum(axis=0) + population + 0.02 * age + rng.normal(size=PEOPLE)
calls[rng.integers(0, 100, calls.shape, np.int8) == 0] = NO_CALL

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "calls.int8"  # a variant's calls lie together, as is usual
    calls.tofile(path)
    stored = np.memmap(path, np.int8, "r", shape=(VARIANTS, PEOPLE)).T
    genotypes = np.ma.masked_equal(stored, NO_CALL, copy=False)

    naive = tallfit.fit_scan(genotypes, trait)
    scan = tallfit.fit_scan(genotypes, trait, covariates={"population": population, "age": age})
    threshold = np.log10(0.05 / VARIANTS)
    hits = np.flatnonzero(scan.log10_pvalues < threshold)
    print(f"Without the covariates, {(naive.log10_pvalues < threshold).sum()} variants pass.")
    print(f"With them, {hits.tolist()} do; the causal ones are {CAUSAL}.")
    print(scan.member(hits[0]).summary())
    del stored, genotypes, naive, scan  # Windows cannot remove a file that is mapped
