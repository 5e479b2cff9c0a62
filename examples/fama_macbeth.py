"""Rolling betas of every stock, then Fama-MacBeth prices of risk, on a simulated market."""

import numpy as np
import pandas as pd

import tallfit

STOCKS, MONTHS, WINDOW, LAGS = 500, 600, 60, 6
PREMIA = {"market": 0.6, "value": 0.3}

rng = np.random.default_rng(0)
months = pd.date_range("1975-01-01", periods=MONTHS, freq="MS", name="month")
factors = pd.DataFrame(rng.normal([*PREMIA.values()], [4, 3], (MONTHS, 2)), months, [*PREMIA])
true_betas = rng.normal([1, 0], 0.5, (STOCKS, 2))
returns = factors @ true_betas.T + rng.normal(0, 3, (MONTHS, STOCKS))

# Every stock is a target. Its betas are over the last 60 months, and NaN until there are that many.
betas = tallfit.fit_rolling(factors, returns, WINDOW).coef[:, 1:]
print(f"Stock 0 at the end: betas {betas[-1, :, 0].round(2)}, true {true_betas[0].round(2)}")

# One cross-section a month, on the betas that were known the month before.
panel = returns[WINDOW:].stack().to_frame("excess")
panel[[*PREMIA]] = betas[WINDOW - 1 : -1].swapaxes(1, 2).reshape(-1, 2)
monthly = tallfit.lm_groups("excess ~ market + value", panel, "month")

# A price of risk is the mean of its monthly slopes, which may be correlated over time.
prices = tallfit.fit(None, monthly.coef[:, 1:]).robust("HAC", lags=LAGS)
for name, price, error in zip(PREMIA, prices.coef[0], prices.stderr[0], strict=True):
    print(f"{name}: {price:.3f} ± {error:.3f} (true {PREMIA[name]})")
