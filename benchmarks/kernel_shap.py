"""The error of Kernel SHAP beside shap's KernelExplainer, for the same number of predictions.

    python benchmarks/kernel_shap.py DATA_FOLDER

The model is a neural net, and the truth is the enumeration of all coalitions. shap's own feature
selection is switched off, which only helps it.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import shap
from sklearn.neural_network import MLPRegressor

import auditor

TABLES = {"wine_quality": "quality", "heart_failure": "DEATH_EVENT", "adult": "income"}
EXPLAINED, BACKGROUND, SEEDS = 10, 50, 3


def as_numbers(table):
    codes = {name: pd.factorize(table[name])[0] for name in table.select_dtypes(exclude="number")}
    table = table.assign(**codes).astype(float)
    return (table - table.mean()) / table.std()


def errors(net, X, background, truth, coalitions, seed):
    """For auditor and for shap: the relative L2 error, and the rows predicted."""
    predicted = []

    def model(rows):
        predicted.append(len(rows))
        return net.predict(np.asarray(rows))

    ours = auditor.shapley_values(model, X, background, coalitions=coalitions, seed=seed)
    our_rows = sum(predicted)
    np.random.seed(seed)
    explainer = shap.KernelExplainer(model, background.to_numpy())
    theirs = explainer.shap_values(X.to_numpy(), nsamples=coalitions, l1_reg=False, silent=True)
    gaps = [np.linalg.norm(values - truth) for values in (ours.values[..., 0], theirs)]
    return *(gaps / np.linalg.norm(truth)), our_rows / (sum(predicted) - our_rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore")
    print("| Table | Features | Coalitions | auditor | shap | Error ratio | Predictions ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, target in TABLES.items():
        table = pd.read_parquet(folder / f"{name}.parquet").sample(frac=1, random_state=0)
        table = as_numbers(table[:5000])
        y = table.pop(target)
        net = MLPRegressor(hidden_layer_sizes=(64, 32), random_state=0).fit(table.to_numpy(), y)
        X, background, features = table[:EXPLAINED], table[-BACKGROUND:], table.shape[1]
        truth = auditor.shapley_values(net, X, background, coalitions=2**features).values[..., 0]
        for coalitions in (128, 512, 2 * features + 2048):
            runs = [errors(net, X, background, truth, coalitions, seed) for seed in range(SEEDS)]
            ours, theirs, rows = np.mean(runs, axis=0)
            figures = f"{ours:.2%} | {theirs:.2%} | {ours / theirs:.2f} | {rows:.2f}"
            print(f"| {name} | {features} | {coalitions} | {figures} |")
