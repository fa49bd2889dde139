"""Choose the exact shape of a model, but only one that reproduces its own predictions."""

from concurrent.futures import Executor
from importlib import import_module

import numpy as np
import pandas as pd

from auditor.data.sample import choose_rows, take
from auditor.errors import NotApplicable
from auditor.models.black_box import BlackBox
from auditor.models.predictor import Predictor
from auditor.models.shape import Shape, mix
from auditor.results.model import RouteCheck

CHECKED_ROWS = 20_000
MIXED_ROWS = 256

# Each module's `extract(predictor, X)` returns None for an estimator of another family, and raises
# NotApplicable for one of its own family that it cannot express.
EXTRACTORS = ("tree_shape", "additive")


def choose_shape(
    predictor: Predictor,
    X: pd.DataFrame,
    background: pd.DataFrame | None = None,
    executor: Executor | None = None,
) -> tuple[Shape, RouteCheck]:
    check = RouteCheck(shape="black_box", reason="no exact route knows this kind of model")
    try:
        for module in EXTRACTORS:
            if shape := import_module(f"auditor.models.{module}").extract(predictor, X):
                check = self_check(shape, predictor, X, background)
                if check.shape == shape.name:
                    return shape, check
    except NotApplicable as reason:
        check = RouteCheck(shape="black_box", reason=str(reason))
    except Exception as error:  # a library version that stores its model in a new way
        check = RouteCheck(shape="black_box", reason=f"its structure could not be read ({error!r})")
    return BlackBox(predictor.margin, executor), check


def self_check(
    shape: Shape, predictor: Predictor, X: pd.DataFrame, background: pd.DataFrame | None
) -> RouteCheck:
    """Compare the shape with the model on audited rows, background rows and mixtures of both."""
    rng = np.random.default_rng(0)
    tables = {"audited": X} if background is None else {"audited": X, "background": background}
    pairs = {}
    for name, table in tables.items():
        rows = take(table, choose_rows(len(table), CHECKED_ROWS, rng))
        pairs[name] = shape.on(rows).predict(), predictor.margin(rows)
    pairs["mixed"] = _on_mixtures(shape, predictor, X, X if background is None else background, rng)

    own = np.concatenate([native for _, native in pairs.values()])
    # Libraries that add up their trees in single precision are off by about this much themselves.
    tolerance = 2e-5 * own.std() + 3e-6 * np.abs(own).max()
    residuals = {name: np.abs(ours - native).max() for name, (ours, native) in pairs.items()}
    if all(residual <= tolerance for residual in residuals.values()):
        return RouteCheck(shape=shape.name, residuals=residuals, tolerance=tolerance)
    reason = "its extracted structure does not reproduce its own predictions"
    return RouteCheck(shape="black_box", reason=reason, residuals=residuals, tolerance=tolerance)


def _on_mixtures(
    shape: Shape,
    predictor: Predictor,
    X: pd.DataFrame,
    donors: pd.DataFrame,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Replace columns by the bits of their position, so that every two columns are parted once."""
    rows = take(X, rng.integers(len(X), size=MIXED_ROWS))
    donors = take(donors, rng.integers(len(donors), size=MIXED_ROWS))
    prepared, each = shape.on(rows), np.arange(MIXED_ROWS)
    ours, mixtures = [], []
    for bit in range(X.shape[1].bit_length()):
        values = donors[[name for at, name in enumerate(X.columns, 1) if at >> bit & 1]]
        ours.append(prepared.replaced(values, each[None])[0])
        mixtures.append(mix(rows, each, values, each))
    return np.concatenate(ours), predictor.margin(pd.concat(mixtures, ignore_index=True))
