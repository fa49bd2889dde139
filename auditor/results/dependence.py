"""How the input columns depend on each other, and what that does to the other figures."""

from typing import Literal

from auditor.results.base import Estimate, Number, Numbers, Result

Measure = Literal["Spearman correlation", "correlation ratio", "Cramér's V"]


class Association(Result):
    features: tuple[str, str]
    measure: Measure
    value: float
    """Only Spearman's correlation has a sign."""
    strength: float
    """From 0 to 1, and roughly comparable between the measures."""


class Predictability(Result):
    """How well other columns predict one column, on rows that were not used to learn it."""

    measure: Literal["variance of ranks", "variation between levels"]
    share: float
    """The share of that measure which they predict, from 0 to 1."""


class Cluster(Result):
    features: list[str]
    """The most important first."""
    importance: Estimate | None
    """The rise in loss when all are shuffled together; null where that was not measured."""
    importance_sum: Number | None
    """The sum of their plain importances."""


class FeatureDependence(Result):
    feature: str
    predicted: Predictability
    """By the other columns together."""
    partners: list[Association]
    """Its strongest associations; each names this feature first. Empty where all are weak."""
    conditional_importance: Estimate | None
    """The rise in loss when it is shuffled only among similar rows."""


class Dependence(Result):
    associations: list[Association]
    """The notable pairs, strongest first."""
    notable_pairs: int
    """How many there are; `associations` lists only the strongest."""
    matrix_features: list[str]
    """The most important features and their partners, with related ones side by side."""
    matrix: Numbers
    """Their strengths, pair by pair. Null between dummies of one column."""
    clusters: list[Cluster]
    """The most important first."""
    features: list[FeatureDependence]
    """The important features, in order."""
    rows: int

    def of(self, feature: str) -> FeatureDependence | None:
        return next((entry for entry in self.features if entry.feature == feature), None)

    def cluster_of(self, feature: str) -> Cluster | None:
        return next((cluster for cluster in self.clusters if feature in cluster.features), None)


class Ordering(Result):
    """One column never exceeds another in the data."""

    smaller: str
    larger: str
    broken_share: float
    """The share of the shuffled rows in which it does."""


class Extrapolation(Result):
    feature: str
    unlike_share: float
    """The share of rows that are unlike the data once this feature is shuffled."""
    orderings: list[Ordering]
    high: bool
    """ALE leads; PD, ICE, plain importance and interventional Shapley values extrapolate."""
    curve_gap: float | None
    """The typical distance between PD and ALE, over the larger one's typical size."""
    curves_disagree: bool | None
    """Null, like `curve_gap`, where the feature lacks one of the curves."""
