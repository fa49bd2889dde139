"""Mayer's (2022) experiment: an additive feature's Shapley values are its PD, shifted.

    python examples/workers_compensation.py DATA_FOLDER [OUT_FOLDER]

The folder holds workers_comp.parquet, the synthetic claims table OpenML 42876. Two boosted gamma
models are fitted: one of stumps, in which every feature is additive, and one of depth 2 in which
only Female and DateNum are kept apart from the rest.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from xgboost import XGBRegressor

import auditor


def claims(folder):
    raw = pd.read_parquet(Path(folder, "workers_comp.parquet"))
    raw = raw[(raw.WeeklyPay >= 200) & (raw.HoursWorkedPerWeek >= 20)]
    accident = pd.to_datetime(raw.DateTimeOfAccident)
    delay = (pd.to_datetime(raw.DateReported) - accident.dt.normalize()).dt.days
    return pd.DataFrame(
        {
            "LogInitial": np.log(raw.InitialCaseEstimate.clip(1e2, 1e5)),
            "LogWeeklyPay": np.log(raw.WeeklyPay.clip(100, 2000)),
            "LogAge": np.log(raw.Age.clip(17, 70)),
            "LogDelay": np.log1p(delay.clip(lower=0)),
            "DateNum": accident.dt.year + (accident.dt.day_of_year - 1) / 365,
            "PartTime": (raw.PartTimeFullTime == "P").astype(int),
            "Female": (raw.Gender == "F").astype(int),
            "Married": (raw.MaritalStatus == "M").astype(int),
            "WeekDay": accident.dt.day_of_week,
            "Hour": accident.dt.hour,
            "Ultimate": raw.UltimateIncurredClaimCost.clip(upper=1e6),
        }
    )


def models(features):
    apart = ["Female", "DateNum"]
    groups = [[name for name in features if name not in apart], *([name] for name in apart)]
    shared = {"objective": "reg:gamma", "learning_rate": 0.1, "random_state": 0}
    return {
        "additive": XGBRegressor(
            max_depth=1, n_estimators=484, reg_lambda=1, reg_alpha=3, gamma=0.001, **shared
        ),
        "partly additive": XGBRegressor(
            max_depth=2,
            n_estimators=202,
            reg_lambda=2,
            colsample_bynode=0.8,
            interaction_constraints=groups,
            **shared,
        ),
    }


def variation(model, X, background):
    """For each feature, the range of Shapley value minus partial dependence over the rows."""
    values = auditor.shapley_values(model, X, background).values[..., 0]
    curves = auditor.partial_dependence(model, background, grids={name: X[name] for name in X})
    return {name: np.ptp(values[:, at] - curves[name].values[:, 0]) for at, name in enumerate(X)}


if __name__ == "__main__":
    train, test = train_test_split(claims(sys.argv[1]), test_size=0.2, random_state=0)
    X, ranges = train.drop(columns="Ultimate"), {}
    for name, model in models(list(X)).items():
        model.fit(X, train.Ultimate)
        ranges[name] = variation(model, test[list(X)][:1000], X[:1000])
    print("Range of Shapley value minus partial dependence, on the log scale:\n")
    print(pd.DataFrame(ranges).round(5))
    if sys.argv[2:]:
        print(
            *auditor.audit(model, test, "Ultimate", train=train).save(sys.argv[2]).files, sep="\n"
        )
