"""Workers at firms over ten years, as in the benchmarks of fixest and pyfixest."""

import numpy as np

YEARS = 10
#: Firms at random; firms in a ring; and careers with this chance of a move each year.
DESIGNS = {"random": None, "ring": None, "10% movers": 0.1, "1% movers": 0.01}


def _careers(rng, skill, pay, chance):
    """Large firms hire more, most offers come from a worker's own sector, and like joins like."""
    firms, sectors = len(pay), 5
    size = np.sort(rng.pareto(1, firms) + 1)[
        np.argsort(np.argsort(0.85 * pay + 0.8 * rng.normal(size=firms)))
    ]
    sector, home = rng.permutation(firms) % sectors, rng.integers(sectors, size=len(skill))
    odds = np.array([size * np.where(sector == each, 16, 1) for each in range(sectors)])
    employer, years = np.full(len(skill), -1), []
    for year in range(YEARS):
        seeking = rng.random(len(skill)) < (chance if year else 1)
        while seeking.any():
            for own, weights in enumerate(odds):
                who = np.flatnonzero(seeking & (home == own))
                offers = rng.choice(firms, len(who), p=weights / weights.sum())
                suits = rng.exponential(3, len(who)) > (skill[who] - pay[offers]) ** 2
                taken = suits & (offers != employer[who])
                employer[who[taken]], seeking[who[taken]] = offers[taken], False
        years.append(employer.copy())
    return np.column_stack(years).ravel()


def panel(design, n, p, shuffled):
    """Columns worker, firm, year, y and x1 on, with no singletons."""
    rng = np.random.default_rng(0)
    worker, year = np.divmod(np.arange(n // YEARS * YEARS), YEARS)
    skill, chance = rng.normal(size=n // YEARS), DESIGNS[design]
    pay = rng.normal(size=n // 20 if chance else n // 230 | 1) * 0.5**0.5
    if chance:
        firm = _careers(rng, skill, pay, chance)
    elif design == "ring":
        firm = np.arange(len(worker)) % (len(pay) - 2 * (len(pay) % 5 == 0))
    else:
        firm = rng.integers(len(pay), size=len(worker))
    X = rng.normal(size=(p, len(worker)))
    y = X.sum(axis=0) / p + skill[worker] + pay[firm] + np.sin(year) + rng.normal(size=len(worker))
    rows = rng.permutation(len(y)) if shuffled else np.arange(len(y))
    while (alone := np.any([np.bincount(e[rows])[e[rows]] == 1 for e in (worker, firm)], 0)).any():
        rows = rows[~alone]
    labels = {"worker": worker, "firm": firm, "year": year}
    codes = {
        name: np.unique(e[rows], return_inverse=True)[1].astype(np.int32)
        for name, e in labels.items()
    }
    return codes | {"y": y[rows]} | {f"x{j + 1}": x[rows] for j, x in enumerate(X)}
