"""Rolling betas within each stock, then Fama-MacBeth prices of risk, on a simulated market."""

import numpy as np

import tallfit

STOCKS, MONTHS, WINDOW, LAGS = 500, 600, 60, 6
PREMIA = {"market": 0.6, "value": 0.3}

rng = np.random.default_rng(0)
month, stock = np.divmod(np.arange(MONTHS * STOCKS), STOCKS)  # long form, in date order
factors = rng.normal([*PREMIA.values()], [4, 3], (MONTHS, 2))[month]
true_betas = rng.normal([1, 0], 0.5, (STOCKS, 2))[stock]
returns = np.sum(factors * true_betas, axis=1) + rng.normal(0, 3, len(stock))

# Each stock's betas over its last 60 months: NaN until it has that many.
rolling = tallfit.fit_rolling(factors, returns, WINDOW, groups=stock)
print(
    f"Stock 0 at the end: betas {rolling.coef[-STOCKS, 1:].round(2)}, true {true_betas[0].round(2)}"
)

# One cross-section a month, on the betas known the month before.
known_betas, later = rolling.coef[(WINDOW - 1) * STOCKS : -STOCKS, 1:], slice(WINDOW * STOCKS, None)
monthly = tallfit.fit_groups(known_betas, returns[later], month[later])

# A price of risk is the mean of its monthly slopes, which may be correlated over time.
for name, slopes in zip(PREMIA, monthly.coef[:, 1:].T, strict=True):
    price = tallfit.fit(None, slopes).robust("HAC", lags=LAGS)
    print(f"{name}: {price.coef[0]:.3f} ± {price.stderr[0]:.3f} (true {PREMIA[name]})")
