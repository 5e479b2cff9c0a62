"""As `peers`, for factors, sparse X and absorbed effects."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from tallfit._engine.passes.threads import default_threads

from . import peers

_SERVER = """
if (!requireNamespace("fixest", quietly = TRUE)) quit()
paths <- commandArgs(TRUE)
read <- function(path) readBin(path, sub(".*[.]", "", path), file.size(path))
data <- as.data.frame(setNames(lapply(paths, read), sub("[.].*", "", basename(paths))))
cat("ready\\n")
requests <- file("stdin", "r")
while (length(line <- readLines(requests, 1))) {
  fit <- eval(str2lang(line))
  fixest::se(fit)
  cat(sprintf("%.17g", coef(fit)), "\\n")
}
"""


def fixest(formula, columns, vcov='"iid"'):
    """In an R process that has the data loaded, and ends when the call is dropped."""
    with tempfile.TemporaryDirectory() as folder:
        paths = []
        for name, values in columns.items():
            paths.append(Path(folder, f"{name}.{'double' if values.dtype == float else 'integer'}"))
            values.tofile(paths[-1])
        (script := Path(folder, "server.R")).write_text(_SERVER)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        server = shutil.which("Rscript") and subprocess.Popen(["Rscript", script, *paths], **pipes)
        if not server or not server.stdout.readline():
            raise ModuleNotFoundError(name="fixest")
    options = f"vcov = {vcov}, nthreads = {default_threads()}, lean = TRUE, notes = FALSE"

    def run():
        print(f"fixest::feols({formula}, data, {options})", file=server.stdin, flush=True)
        return np.array(server.stdout.readline().split(), float)

    return run


def within(columns, effects):
    """Its bare solver, on integer codes."""
    import within

    codes = np.array([columns[name] for name in effects], np.uint32).T
    values = np.array([columns[name] for name in columns if name not in effects]).T

    def run():
        left = within.solve_batch(codes, values).demeaned
        products = left.T @ left
        return np.linalg.solve(products[1:, 1:], products[1:, 0])

    return run


def _solved(gram, products):
    from scipy.linalg import lapack

    factor = lapack.dpotrf(gram)[0]
    return lapack.dpotrs(factor, products)[0], lapack.dpotri(factor)[0].diagonal()


def tabmat(X, y, blas_threads):
    """From a matrix that is built already. Its threads and those of BLAS may hinder each other."""
    import tabmat
    from threadpoolctl import ThreadpoolController

    if hasattr(X, "tocsc"):
        matrix = tabmat.SparseMatrix(X.tocsc())
    else:
        matrix = tabmat.from_df(X, drop_first=True)
    weights, y, pools = np.ones(len(y)), np.array(y), ThreadpoolController()

    def run():
        with pools.limit(limits=blas_threads, user_api="blas"):
            return _solved(matrix.sandwich(weights), matrix.transpose_matvec(y))[0]

    return run


def scipy_sparse(X, y):
    transposed = X.T.tocsr()
    return lambda: _solved((transposed @ X).toarray(), transposed @ y)[0]


def pyfixest(formula, frame, vcov, back_end):
    import pyfixest

    demeaner = {"map": pyfixest.MapDemeaner, "lsmr": pyfixest.LsmrDemeaner}[back_end]()
    return peers.pyfixest(formula, frame, lambda fit: fit.coef(), vcov=vcov, demeaner=demeaner)
