"""Time the whole `auditor run` against a thin hand-made report, as whole processes.

    python benchmarks/command.py DATA_FOLDER

The model is XGBoost, 300 trees of depth 6, on adult.parquet, with 12,000 held-out rows. Text is
coded as numbers, since shap refuses categories. Needs Python 3.12 and the `bench` extra.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from xgboost import XGBClassifier

AUDITOR = str(Path(sys.executable).with_name("auditor"))
RUNS = 7


def seconds(command):
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{command} exited with {done.returncode}:\n{done.stderr}")
    return time.perf_counter() - start


def scratch_store(folder):
    """Work in the folder, with a store of its own for this process and those it starts."""
    os.chdir(folder)
    os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{Path(folder, 'mlflow.db')}"
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"


def log_adult(table):
    import mlflow

    codes = {name: pd.factorize(table[name])[0] for name in table.select_dtypes(exclude="number")}
    table = table.assign(**codes).astype(float).astype({"income": int})
    table = table.sample(frac=1, random_state=0)
    table[:12_000].to_parquet("eval.parquet", index=False)
    table[12_000:].to_parquet("train.parquet", index=False)
    model = XGBClassifier(n_estimators=300, max_depth=6, learning_rate=0.1)
    model.fit(table[12_000:].drop(columns="income"), table[12_000:].income)
    with mlflow.start_run():
        mlflow.xgboost.log_model(
            model, name="m", registered_model_name="adult", pip_requirements=[]
        )
    return "models:/adult/1"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    table = pd.read_parquet(parser.parse_args().folder / "adult.parquet")
    by_hand = Path(__file__).resolve().with_name("by_hand.py")
    with tempfile.TemporaryDirectory() as folder:
        scratch_store(folder)
        uri, files = log_adult(table), ["eval.parquet", "train.parquet"]
        commands = {
            "Hand-made report": [sys.executable, by_hand, uri, *files, "income", "hand"],
            "`auditor run`": [AUDITOR, "run", uri, "--data", files[0], "--train", files[1]],
            "`auditor --help`": [AUDITOR, "--help"],
        }
        # They take turns, and the first round fills the caches.
        rounds = [[seconds(command) for command in commands.values()] for _ in range(1 + RUNS)]
    medians = [statistics.median(times) for times in zip(*rounds[1:], strict=True)]
    print("| Process | Seconds | Share of the hand-made report |\n|---|--:|--:|")
    for name, median in zip(commands, medians, strict=True):
        print(f"| {name} | {median:.2f} | {median / medians[0]:.2f} |")
    ratios = sorted(hand_made / ours for hand_made, ours, _ in rounds[1:])
    print(f"\nRatio {medians[0] / medians[1]:.2f}; by round, {ratios[0]:.2f} to {ratios[-1]:.2f}.")
