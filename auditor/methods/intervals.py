"""95% intervals from each row's share in the error of an estimate."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from auditor.results.base import Estimate


def interval(value: float, influence: np.ndarray, groups: np.ndarray | None = None) -> Estimate:
    """An interval for an estimate whose error is about the sum of `influence` over the rows.

    Rows of one entity are summed first. Losses have long tails, so a t interval is too short on
    the side of the tail: that side follows Hall's (1992) correction for skewness. The degrees of
    freedom fall where a few rows carry most of the variance (Satterthwaite).
    """
    if groups is not None:
        influence = np.bincount(pd.factorize(groups, use_na_sentinel=False)[0], influence)
    units = len(influence)
    if units < 2:
        return Estimate(value=value, low=np.nan, high=np.nan)
    size = np.sqrt(np.sum(influence**2))
    if size == 0:
        return Estimate(value=value, low=value, high=value)
    shares = influence / size
    freedom = min(units - 1, 2 / max(np.sum(shares**4) - 1 / units, 1e-12))
    quantile = stdtrit(freedom, 0.975)
    stretch = np.sum(shares**3) * (2 * quantile**2 + 1) / 6
    error = size * np.sqrt(units / (units - 1))
    return Estimate(
        value=value,
        low=value - error * (quantile + max(-stretch, 0)),
        high=value + error * (quantile + max(stretch, 0)),
    )


def mean_estimate(
    values: np.ndarray, weights: np.ndarray, groups: np.ndarray | None = None
) -> Estimate:
    shares = weights / weights.sum()
    mean = shares @ values
    return interval(mean, shares * (values - mean), groups)
