"""pyGAM. Its models know their columns by position only, and predict at an exposure of one."""

from typing import Any

import numpy as np

from auditor.errors import InputError
from auditor.models.native import Native
from auditor.results.model import Loss

POWERS = {"poisson": 1.0, "gamma": 2.0, "inv_gauss": 3.0}


def read(estimator: Any, offset: bool) -> Native:
    if not estimator._is_fitted:
        raise InputError(f"The {type(estimator).__name__} is not fitted. Give a fitted model.")
    distribution = estimator.distribution
    binary = distribution._name == "binomial" and distribution.levels == 1
    return Native(
        estimator,
        margin=lambda X: estimator._linear_predictor(np.asarray(X, dtype=float)),
        response=lambda X: estimator.predict_mu(np.asarray(X, dtype=float)),
        task="binary" if binary else "regression",
        loss=None if binary else Loss.of_power(POWERS.get(distribution._name, 0.0)),
        input_count=estimator.statistics_["m_features"],
        takes_array=True,
    )
