"""What the training rows know of the audited ones: the same rows, entities, or a later time.

These checks use every row that is given.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from auditor.checks.context import Context
from auditor.checks.entities import seen_in_training
from auditor.data.columns import as_numbers
from auditor.data.sample import Sample, stream
from auditor.results.findings import Evidence, Finding

FAR_BEYOND = 3
"""The odds that an audited row has a twin in training, over those of a training row."""
MATERIAL = 0.01
MANY_DUPLICATES = 0.05
NEARLY_ALL = 0.98


@dataclass(frozen=True)
class Twins:
    """Which rows have an identical row in training."""

    audited: np.ndarray
    training: np.ndarray
    distinct: int
    """How many different rows the splits share."""

    @classmethod
    def of(cls, keys: np.ndarray, audited_rows: int) -> "Twins":
        codes = pd.factorize(keys)[0]
        audited, training = codes[:audited_rows], codes[audited_rows:]
        copies = np.bincount(training, minlength=codes.max() + 1)
        shared = copies[audited] > 0
        return cls(shared, copies[training] > 1, len(pd.unique(audited[shared])))

    @property
    def beyond_own_rate(self) -> bool:
        """After a random split, audited and training rows have a twin in training equally often."""
        shared, rows = self.audited.sum(), len(self.audited)
        own = (self.training.sum() + 1) / (len(self.training) + 2)
        if shared * (1 - own) < FAR_BEYOND * own * (rows - shared) or not shared:
            return False
        # Copies of one row are one event.
        return bdtrc(self.distinct - 1, int(rows * self.distinct / shared + 0.5), own) < 1e-5


def shared_rows(context: Context, train: Sample) -> list[Finding]:
    data = context.data
    hashes = {name: _hashes(pd.concat([data.X[name], train.X[name]])) for name in data.X}
    outcome = _hashes(pd.Series(np.concatenate([data.y, train.y])))
    # A copy may have been given a new identifier.
    plain = [own for name, own in hashes.items() if not context.columns[name].identifier]
    for columns in [list(hashes.values()), *([plain] if 0 < len(plain) < len(hashes) else [])]:
        twins = Twins.of(_combined([*columns, outcome]), len(data))
        if twins.beyond_own_rate:
            return [_shared(context, train, twins)]
    if twins.audited.mean() >= MANY_DUPLICATES and _are_copies(context, columns, outcome, twins):
        return [_finding("duplicate_rows", "warning", context, train, twins)]
    return []


def _shared(context: Context, train: Sample, twins: Twins) -> Finding:
    share = twins.audited.mean()
    if share >= NEARLY_ALL:
        return _finding("evaluated_on_training_rows", "critical", context, train, twins)
    material = share - twins.training.mean() >= MATERIAL
    return _finding("shared_rows", "critical" if material else "warning", context, train, twins)


def _are_copies(
    context: Context, columns: list[np.ndarray], outcome: np.ndarray, twins: Twins
) -> bool:
    """Rows that match by coincidence would still match with each column shuffled, or would now
    and then differ in their outcome."""
    rng, rows = stream(context.settings.seed, "twins"), len(context.data)
    same_inputs = Twins.of(_combined(columns), rows)
    if twins.audited.sum() < NEARLY_ALL * same_inputs.audited.sum():
        return False
    by_chance = Twins.of(_combined([*map(rng.permutation, columns), outcome]), rows)
    return by_chance.audited.mean() < twins.audited.mean() / 10


def _finding(code: str, severity: str, context: Context, train: Sample, twins: Twins) -> Finding:
    share = np.average(twins.audited, weights=context.data.weights)
    own = np.average(twins.training, weights=train.weights)
    return Finding.model_validate(
        {
            "code": code,
            "topic": "leakage",
            "severity": severity,
            "numbers": {"rows": int(twins.audited.sum()), "share": share, "own_share": own},
            "evidence": Evidence(
                labels=["audited rows", "training rows"],
                series={"with a twin in training": np.array([share, own])},
                counts=[len(context.data), len(train)],
                shares=True,
            ),
        }
    )


def _hashes(values: pd.Series) -> np.ndarray:
    """Fractions are compared in single precision, which a copy keeps through any file format."""
    if pd.api.types.is_float_dtype(values):
        numbers = as_numbers(values)
        with np.errstate(over="ignore"):
            values = pd.Series(np.where(numbers == numbers.round(), numbers, numbers.astype("f")))
    return pd.util.hash_array(pd.factorize(values)[0])


def _combined(columns: list[np.ndarray]) -> np.ndarray:
    keys = np.zeros_like(columns[0])
    for column in columns:
        keys *= np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(29)
        keys += column
    return keys


def shared_groups(context: Context, train: Sample) -> list[Finding]:
    data, column = context.data, str(context.settings.group)
    share, entities = seen_in_training(
        pd.Series(data.groups), pd.Series(train.groups), data.weights
    )
    if not entities:
        return []
    return [
        Finding(
            code="shared_entities",
            topic="leakage",
            severity="warning" if share >= MATERIAL else "note",
            features=[column] if column in context.columns else [],
            numbers={"column": column, "share": share, "entities": entities, "declared": True},
            evidence=seen_evidence(share),
        )
    ]


def seen_evidence(share: float) -> Evidence:
    return Evidence(
        labels=["also in training", "new"],
        series={"audited rows": np.array([share, 1 - share])},
        shares=True,
    )


def time_order(context: Context, train: Sample) -> list[Finding] | None:
    """None where a split has no time at all."""
    audited, training = as_numbers(context.data.time), as_numbers(train.time)
    if np.isnan(audited).all() or np.isnan(training).all():
        return None
    late = np.average(training > np.nanmin(audited), weights=train.weights)
    early = np.average(audited < np.nanmax(training), weights=context.data.weights)
    if not late:
        return []
    return [
        Finding(
            code="training_after_evaluation",
            topic="leakage",
            severity="warning" if min(late, early) >= MATERIAL else "note",
            numbers={"column": context.settings.time, "late": late, "early": early},
            evidence=Evidence(
                labels=[
                    "training rows after the first audited",
                    "audited rows before the last trained",
                ],
                series={"share": np.array([late, early])},
                shares=True,
            ),
        )
    ]
