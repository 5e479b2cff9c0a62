"""Which workloads each command runs, as regular expressions."""

import re

#: For the README, with what it calls each.
HEADLINES = {
    "fit, p=5": "`fit`, 6.7M x 5",
    "fit, p=50": "`fit`, 780,000 x 50",
    "fit, p=400": "`fit`, 100,000 x 400",
    "wide, 50,000 x 1,000": "`fit`, 50,000 x 1,000",
    "fit, κ=1e8, p=50": "`fit`, 780,000 x 50, nearly collinear",
    "fit, 2,000 x 10, 20,000 targets": "`fit`, 2,000 x 10, 20,000 targets",
    "fit and cluster errors, 1M x 20": "`fit` and clustered errors, 1M x 20",
    "lm, 1M x 20 Polars columns": "`lm`, 1M x 20 Polars columns",
    "sparse 1M x 1,000, ten values a row": "`fit`, sparse 1M x 1,000",
    "three effects, 1M x 1, random, shuffled": "`lm`, 1M rows, three absorbed effects",
    "fit_groups, 1M x 5, 10,000 groups": "`fit_groups`, 1M x 5, 10,000 groups",
    "fit_rolling, 1M x 5, window 250": "`fit_rolling`, 1M x 5, window 250",
}
LARGEST = "effects, 10M|^wide.* x 8,000"
SOURCES = "^(ridge|counts|lm on 600|lm on a DuckDB|fit on [A-Z])"
SUITES = {
    "quick": f"^({'|'.join(map(re.escape, HEADLINES))})$",
    "dense": "^((fit|fit, κ=1e8), p=(2|13|50|100|400)|wide, 50,000 x 1,000)$",
    "main": f"^(?!.*({LARGEST}|{SOURCES}))",
    "sources": SOURCES,
    "widest": "^wide.* x 8,000",
    "panels": "effects, 10M",
}
