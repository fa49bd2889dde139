"""Time a whole audit, with HTML and PDF, through every interface and for awkward kinds of model.

    python benchmarks/interfaces.py [MODEL ...]

The tables are simulated, with as many training rows as held-out ones. The command and the watch are
whole processes. The Python call and the evaluator are timed in a process that has its imports.
"""

import logging
import sys
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
from command import AUDITOR, scratch_store, seconds
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC

import auditor
import auditor_mlflow

SIZES = (500, 20_000)


class Slow(LGBMClassifier):
    """Takes a millisecond for each row."""

    def wait_and_predict(self, model_input):
        time.sleep(len(model_input) / 1000)
        return self.predict_proba(model_input)[:, 1]


def one_hot():
    encoder = OneHotEncoder(handle_unknown="ignore")
    encode = make_column_transformer((encoder, ["place"]), remainder="passthrough")
    return make_pipeline(encode, LGBMClassifier(verbose=-1))


MODELS = {
    "forest": ("Random forest, 100 full trees", RandomForestClassifier, {}),
    "classes": ("Booster, 10 classes", lambda: LGBMClassifier(verbose=-1), {"classes": 10}),
    "levels": ("One-hot pipeline, 3,000 levels", one_hot, {"levels": 3000}),
    "svm": ("SVM", SVC, {}),
    "net": ("Neural net", MLPClassifier, {}),
    "wide": ("Booster, 500 features", lambda: LGBMClassifier(verbose=-1), {"features": 500}),
    "slow": ("pyfunc, 1 ms a row", lambda: Slow(verbose=-1), {}),
}


def simulate(rows, features=12, classes=2, levels=0):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, features))).add_prefix("x")
    score = X.x0 + X.x1 * X.x2 + np.sin(2 * X.x3) + X.iloc[:, 4:10].sum(axis=1) / 3
    if levels:
        place = (levels * rng.random(rows) ** 3).astype(int)
        X["place"], score = [f"p{at}" for at in place], score + rng.normal(size=levels)[place]
    return X.assign(y=pd.qcut(score + rng.normal(size=rows), classes, labels=False))


def clocked(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def interfaces(key, rows):
    """Log a model, and return for each interface a call that times it."""
    import mlflow

    _, build, shape = MODELS[key]
    table, name = simulate(2 * rows, **shape), f"{key}-{rows}"
    train, data = table[:rows], table[rows:]
    model = build().fit(train.drop(columns="y"), train.y)
    shared = {"name": "m", "registered_model_name": name, "pip_requirements": []}
    with mlflow.start_run():
        if isinstance(model, Slow):
            fitted = model

            def model(model_input):
                return fitted.wait_and_predict(model_input)

            logged = mlflow.pyfunc.log_model(python_model=model, **shared)
        else:
            logged = mlflow.sklearn.log_model(model, serialization_format="cloudpickle", **shared)
        auditor_mlflow.log_data(data, target="y", context="eval")
        auditor_mlflow.log_data(train, target="y", context="train")

    def evaluate():
        options = {"evaluators": "auditor", "evaluator_config": {"train": train}}
        mlflow.models.evaluate(
            logged.model_uri, data, targets="y", model_type="classifier", **options
        )

    return [
        lambda: seconds([AUDITOR, "watch", "--model", name, "--once"]),
        lambda: seconds([AUDITOR, "run", f"models:/{name}/1"]),
        lambda: clocked(lambda: auditor.audit(model, data, "y", train=train).save(name)),
        lambda: clocked(evaluate),
    ]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    print("| Model | Held-out rows | Watch | Command | Python | Evaluator |\n|---|" + "--:|" * 5)
    with tempfile.TemporaryDirectory() as folder:
        scratch_store(folder)
        for key in sys.argv[1:] or MODELS:
            calls = [call for rows in SIZES for call in interfaces(key, rows)]
            # The slow model only waits, so its audits can run side by side.
            with ThreadPoolExecutor(len(calls) if key == "slow" else 1) as pool:
                times = [f"{value:.1f}" for value in pool.map(lambda call: call(), calls)]
            for rows, row in zip(SIZES, (times[:4], times[4:]), strict=True):
                print(f"| {MODELS[key][0]} | {rows:,} | {' | '.join(row)} |", flush=True)
