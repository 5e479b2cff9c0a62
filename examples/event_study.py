"""An event study on a simulated panel: half the firms are treated from 2020 on.

python examples/event_study.py [picture.png]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import tallfit

FIRMS, YEARS, EVENT = 50_000, np.arange(2014, 2025), 2020

rng = np.random.default_rng(0)
firm, year = np.repeat(np.arange(FIRMS), len(YEARS)), np.tile(YEARS, FIRMS)
quality = rng.normal(size=FIRMS)
data = pd.DataFrame({"firm": firm, "year": year, "industry": firm % 40})
# Better firms are treated more often, and industries have trends: comparing means would mislead.
data["treated"] = (quality + rng.normal(size=FIRMS) > 0)[firm]
truth = 0.05 * np.maximum(YEARS - EVENT + 1, 0)
data["sales"] = quality[firm] + 0.002 * data.industry * (year - EVENT) + rng.normal(size=len(data))
data["sales"] += data.treated * truth[year - YEARS[0]]

formula = f"sales ~ i(year, treated, ref={EVENT - 1}) | firm + industry^year"
fit = tallfit.lm(formula, data).robust("cluster", groups="firm")
shown = YEARS != EVENT - 1
pretrend = fit.wald(fit.names[: np.sum(YEARS < EVENT - 1)])
print(fit.summary())
print(f"\nNo difference before the event: p = {pretrend.pvalue:.2f}")

if __name__ == "__main__":
    ax = tallfit.plot.coefficients(fit)
    ax.plot(YEARS, truth, "k:", label="truth")
    ax.set(xlabel="Year", ylabel="Effect on sales")
    ax.legend()
    if len(sys.argv) > 1:
        ax.figure.savefig(sys.argv[1])
    else:
        plt.show()
