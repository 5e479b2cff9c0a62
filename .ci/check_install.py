"""Fit with an installed tallfit: `bare` has no extras, and `all` has every one."""

import sys
from importlib import resources

import tallfit

assert "site-packages" in tallfit.__file__
assert resources.files(tallfit).joinpath("py.typed").is_file()
data = {"x": [1, 2, 3, 4], "y": [2, 4, 6, 9]}
fit = tallfit.fit(data["x"], data["y"])
assert abs(fit.coef[1] - 2.3) < 1e-12
assert "x1" in fit.summary()

uses = {
    "formula": lambda: tallfit.lm("y ~ x", data),
    "plot": lambda: tallfit.plot.residuals(fit),
    "sklearn": lambda: tallfit.sklearn.LinearRegression().fit([[1], [2]], [1, 2]),
}
for extra, use in uses.items():
    try:
        use()
        message = ""
    except tallfit.MissingExtraError as error:
        message = str(error)
    assert (f"[{extra}]" in message) == (sys.argv[1] == "bare"), (extra, message)
print(f"The {sys.argv[1]} install fits.")
