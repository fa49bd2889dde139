"""The loss of each row."""

import numpy as np
from scipy.special import xlogy

from auditor.results.model import Loss

PROBABILITY_FLOOR = 1e-15


def row_losses(loss: Loss, y: np.ndarray, response: np.ndarray) -> np.ndarray:
    """Losses of shape (..., rows) for means or probabilities of shape (..., rows, outputs)."""
    if loss.name == "log loss":
        if response.shape[-1] == 1:
            chance = np.where(y == 1, response[..., 0], 1 - response[..., 0])
        else:
            chance = response[..., np.arange(len(y)), y]
        return -np.log(np.maximum(chance, PROBABILITY_FLOOR))
    return _deviance(y, response[..., 0], loss.power or 0)


def _deviance(y: np.ndarray, mean: np.ndarray, power: float) -> np.ndarray:
    if power == 0:
        return (y - mean) ** 2
    mean = np.maximum(mean, PROBABILITY_FLOOR)
    if power == 1:
        return 2 * (xlogy(y, y / mean) - y + mean)
    if power == 2:
        return 2 * (np.log(mean / y) + y / mean - 1)
    return 2 * (
        np.maximum(y, 0) ** (2 - power) / ((1 - power) * (2 - power))
        - y * mean ** (1 - power) / (1 - power)
        + mean ** (2 - power) / (2 - power)
    )
