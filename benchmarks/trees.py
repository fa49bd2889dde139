"""Time the tree route against its peers, through the public calls, and check that they agree.

    python benchmarks/trees.py DATA_FOLDER

The folder holds adult.parquet, california_housing.parquet and wine_quality.parquet. The peers need
Python 3.12 and the `bench` extra. Times are warm, on all cores, and include reading the trees and
the self-check.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import inspection
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBClassifier

import auditor

ROWS, BACKGROUND, REPEATS = 5_000, 1_000, 5
FIRST_CALL = """
import time, numpy as np, pandas as pd, auditor
from sklearn.ensemble import GradientBoostingRegressor
X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 3)), columns=list("abc"))
model, explain = GradientBoostingRegressor().fit(X, X.a * X.b), auditor.shapley_values
start = time.perf_counter()
explain(model, X, X), auditor.partial_dependence(model, X)
print(time.perf_counter() - start)
"""


def timed(work):
    """The result and the best time of up to seven runs, after one to warm up."""
    result, times = work(), []
    while len(times) < 7 and sum(times) < 3:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return result, min(times)


def load(folder, name, target):
    table = pd.read_parquet(folder / f"{name}.parquet").sample(frac=1, random_state=0)
    text = table.select_dtypes(exclude="number").columns
    X = table.astype(dict.fromkeys(text, "category")).reset_index(drop=True)
    y = X.pop(target)
    return X, y.cat.codes if target in text else y


def as_codes(X):
    """The peers refuse categories, and scikit-learn's PD refuses integers."""
    coded = {name: X[name].cat.codes for name in X.select_dtypes("category")}
    return X.assign(**coded).astype(float)


def compared(work, peer, ours, theirs, gap, tolerance):
    if not gap <= tolerance:
        raise SystemExit(f"{work}: auditor and {peer} differ by {gap:.2g}")
    print(f"| {work} | {peer} | {theirs:.2f} | {ours:.3f} | {theirs / ours:.0f}x | {gap:.0e} |")


def shapley_against_woodelf(name, model, X, background):
    from woodelf import WoodelfExplainer

    result, ours = timed(lambda: auditor.shapley_values(model, X, background))
    values, theirs = timed(
        lambda: WoodelfExplainer(model, background).shap_values(X, verbose=False)
    )
    gap = np.abs(result.values[..., 0] - values).max()
    compared(f"Shapley values, {name}", "woodelf", ours, theirs, gap, 1e-4)


def shapley_against_shap(model, X, background):
    import shap

    result, ours = timed(lambda: auditor.shapley_values(model, X, background))
    values, theirs = timed(
        lambda: shap.TreeExplainer(model, background).shap_values(X, check_additivity=False)
    )
    # shap sends some rows that lie on a threshold the wrong way. Enumeration settles those.
    disputed = np.abs(result.values[..., 0] - values).max(axis=1) > 1e-4
    if disputed.any():
        enumerated = auditor.shapley_values(model.predict, X[disputed], background)
        values[disputed] = enumerated.values[..., 0]
    gap = np.abs(result.values[..., 0] - values).max()
    compared("Shapley values, 20 full forest trees", "shap", ours, theirs, gap, 1e-4)


def dependence_against_peers(name, model, X):
    from woodelf.pdp import woodelf_pdp

    curves, ours = timed(lambda: auditor.partial_dependence(model, X))
    grids = {feature: curve.grid for feature, curve in curves.items()}
    _, by_sklearn = timed(
        lambda: [
            inspection.partial_dependence(model, X, [feature], custom_values={feature: grid})
            for feature, grid in grids.items()
        ]
    )
    size = max(map(len, grids.values()))
    (values, points), by_woodelf = timed(lambda: woodelf_pdp(model, X, k=size, verbose=False))
    # scikit-learn averages probabilities, so the numbers are checked against woodelf's, centred.
    same = auditor.partial_dependence(model, X, grids=dict(points.items()))
    centre = auditor.shapley_values(model, X[:1], X).baseline
    gap = max(np.abs((same[f].values - centre)[:, 0] - values[f]).max() for f in values)
    theirs, peer = min((by_sklearn, "scikit-learn"), (by_woodelf, "woodelf"))
    compared(f"PD of every feature, {name}", peer, ours, theirs, gap, 1e-4)


def permutation_against_sklearn(name, model, X, y, scoring):
    result, ours = timed(lambda: auditor.permutation_importance(model, X, y, REPEATS))
    peer, theirs = timed(
        lambda: inspection.permutation_importance(
            model, X, y, scoring=scoring, n_repeats=REPEATS, random_state=0
        )
    )
    # The shuffles differ, so the two agree only within our intervals.
    gaps = np.abs(result.mean - peer.importances_mean)
    worst = np.argmax(gaps / (result.high - result.low + 1e-9))
    tolerance = (result.high - result.low)[worst] + 1e-9
    work = f"Permutation importance, {name}"
    compared(work, "scikit-learn", ours, theirs, gaps[worst], tolerance)


def against_peers(adult, housing):
    print(
        "| Work | Peer | Peer (s) | auditor (s) | Ratio | Difference |", "|---" * 6 + "|", sep="\n"
    )
    for name, model, (X, y), scoring in (
        ("XGBoost", XGBClassifier(n_estimators=300, max_depth=6), adult, "neg_log_loss"),
        (
            "LightGBM",
            LGBMRegressor(n_estimators=300, verbose=-1),
            housing,
            "neg_mean_squared_error",
        ),
    ):
        X = as_codes(X)
        model.fit(X[ROWS:], y[ROWS:])
        shapley_against_woodelf(name, model, X[:ROWS], X[-BACKGROUND:])
        dependence_against_peers(name, model, X[:ROWS])
        permutation_against_sklearn(name, model, X[:ROWS], y[:ROWS], scoring)
    X, y = housing
    forest = RandomForestRegressor(20, n_jobs=-1, random_state=0).fit(X[ROWS:], y[ROWS:])
    X = X * (1 + 1e-5)  # rounded data often lies on a threshold; this leaves few such rows
    shapley_against_shap(forest, X[:500], X[-100:])


def other_models(adult, housing, wine):
    """Each with its table and the sizes for its Shapley values."""
    levelled = list(adult[0].select_dtypes("category"))
    one_hot = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), levelled), remainder="passthrough"
    )
    pipeline = make_pipeline(one_hot, XGBClassifier(n_estimators=300))
    native = XGBClassifier(n_estimators=300, enable_categorical=True)
    classes = LGBMClassifier(n_estimators=100, verbose=-1)
    symmetric = CatBoostRegressor(verbose=False, allow_writing_files=False)
    forest = RandomForestRegressor(n_jobs=-1, random_state=0)
    return [
        ("XGBoost, 300 trees, behind a one-hot pipeline", pipeline, adult, ROWS, BACKGROUND),
        ("XGBoost, 300 trees, native categories", native, adult, ROWS, BACKGROUND),
        ("LightGBM, 7 classes, 700 trees", classes, wine, ROWS, BACKGROUND),
        ("CatBoost, 1,000 trees", symmetric, housing, ROWS, BACKGROUND),
        ("Random forest, 100 full trees", forest, housing, 500, 100),
    ]


def time_alone(name, model, table, explained, background):
    X, y = table
    model.fit(X, y)
    rows, target = X[:ROWS], y[:ROWS]
    result, shapley = timed(lambda: auditor.shapley_values(model, X[:explained], X[-background:]))
    if result.route != "trees":
        raise SystemExit(f"{name} took the route {result.route!r}")
    _, dependence = timed(lambda: auditor.partial_dependence(model, rows))
    _, permutation = timed(lambda: auditor.permutation_importance(model, rows, target, REPEATS))
    sizes = f"{explained:,} × {background:,}"
    print(f"| {name} | {sizes} | {shapley:.2f} | {dependence:.2f} | {permutation:.2f} |")


def first_calls():
    print("| First call in a process | Seconds |\n|---|---|")
    with tempfile.TemporaryDirectory() as cache:
        for name in ("On a new machine, compiling", "Later, from the cache"):
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            seconds = subprocess.check_output([sys.executable, "-c", FIRST_CALL], env=environment)
            print(f"| {name} | {float(seconds):.1f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore")
    adult = load(folder, "adult", "income")
    housing = load(folder, "california_housing", "MedHouseVal")
    against_peers(adult, housing)
    print("\n| Model | Rows × background | Shapley values (s) | PD (s) | Permutation (s) |")
    print("|---" * 5 + "|")
    for case in other_models(adult, housing, load(folder, "wine_quality", "quality")):
        time_alone(*case)
    print()
    first_calls()


if __name__ == "__main__":
    main()
