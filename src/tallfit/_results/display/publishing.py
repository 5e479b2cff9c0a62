"""The attributes by which maketables sets fits side by side."""

from typing import Any

from ..._errors import InputError

#: Its names for a Fit's figures.
_STATISTICS = {"N": "nobs", "ll": "loglik", "rmse": "sigma", "df_resid": "df_resid"} | {
    name: name for name in ("r2", "adj_r2", "aic", "bic", "fvalue", "f_pvalue")
}


class Publishable:
    """For a Fit."""

    @property
    def __maketables_coef_table__(self: Any) -> Any:
        import pandas as pd  # maketables' own dependency

        if len(self.targets) > 1:  # `hasattr` must not fail: the error comes with the target's name
            return pd.DataFrame()
        fit = self.target(0)
        columns = {"b": fit.coef, "se": fit.stderr, "t": fit.tvalues, "p": fit.pvalues}
        for level in (90, 95):
            columns[f"ci{level}l"], columns[f"ci{level}u"] = fit.conf_int(level / 100).T
        return pd.DataFrame(columns, fit.names)[~fit.aliased]

    @property
    def __maketables_depvar__(self: Any) -> str:
        if len(self.targets) > 1:
            raise InputError("A table has a column for each target. Pass each fit.target(j).")
        return self.targets[0]

    @property
    def __maketables_fixef_string__(self: Any) -> str | None:
        return (
            "+".join(each.replace("+", "plus") for each in self._model.design.effect_names) or None
        )

    @property
    def __maketables_vcov_info__(self: Any) -> dict[str, Any]:
        return {"vcov_type": self._covariance.label, "clustervar": None}

    def __maketables_stat__(self: Any, key: str) -> Any:
        if key == "n_clusters":
            covariance = self._covariance
            return int(covariance.df) + 1 if covariance.label.startswith("clustered") else None
        if key == "r2_within":
            return self.target(0).r2_within if self._model.within else None
        return getattr(self.target(0), _STATISTICS[key]) if key in _STATISTICS else None
