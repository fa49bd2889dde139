"""Findings about columns that may leak. Each suspect is set aside, to look behind it."""

from typing import Any

import numpy as np
import pandas as pd

from auditor.checks.dominance import Dominance, dominance
from auditor.checks.entities import discover_entity, identifier_signals, seen_in_training
from auditor.checks.evidence import outcome_by_column, outcome_by_values, outcome_in
from auditor.checks.giveaway import Giveaways
from auditor.checks.restated import Restatement, restatements
from auditor.checks.splits import seen_evidence
from auditor.checks.study import Study, commonest
from auditor.results.dependence import Dependence
from auditor.results.findings import Evidence, Finding, Severity

MOST_ROUNDS = 6
STRONG_ALONE = 0.7
FAIR_ALONE = 0.25
EASY = 0.1
"""The other columns do as well if they leave no more than this share of the baseline's loss."""
EASY_IF_APART = 0.5


class Suspects:
    def __init__(self, study: Study, dependence: Dependence | None) -> None:
        self.study, self.dependence, self.giveaways = study, dependence, Giveaways(study)
        self.aside: list[str] = []
        self.leading: Dominance | None = None
        self.easy = False
        """The classes lie far apart, so every good measurement would be a suspect in turn."""
        self.sides = [] if study.classes else [Giveaways(study, cut) for cut in _quartiles(study)]

    def findings(self) -> list[Finding]:
        findings: list[Finding] = []
        searches = [
            self._restated,
            self._identifiers,
            self._entity,
            self._given_away,
            self._dominant,
        ]
        for _ in range(MOST_ROUNDS):
            for search in list(searches):
                if found := search():
                    break
                if search in (self._restated, self._identifiers, self._entity):
                    searches.remove(search)  # fewer columns cannot show more of these
            else:
                break
            findings += found
            if self.easy:
                searches = [s for s in searches if s in (self._identifiers, self._entity)]
            self.aside += [name for finding in found for name in finding.features]
        return findings or self._strong()

    def _finding(
        self,
        code: str,
        severity: Severity,
        columns: list[str],
        evidence: Evidence | None,
        /,
        **numbers: Any,
    ) -> Finding:
        stake = self.study.stake(columns, self.aside)
        return Finding(
            code=code,
            topic="leakage",
            severity=severity,
            features=columns,
            numbers={"rows": len(self.study.y), "stake": stake, **numbers},
            evidence=evidence,
        )

    def _restated(self) -> list[Finding]:
        study = self.study
        if not (found := restatements(study, self.aside)):
            return []
        first = max(found, key=lambda match: match.agreement)
        columns = list(dict.fromkeys(name for match in [first, *found] for name in match.columns))
        identifier = study.identifiers.issuperset(first.columns)
        self.easy = self._is_easy(found, columns)
        unsure = first.partial or first.form == "band" or all(match.apart for match in found)
        return [
            self._finding(
                "target_restated",
                "warning" if unsure or self.easy else "critical",
                columns,
                outcome_by_column(study, columns[0])
                if first.combined is None
                else outcome_by_values(study, pd.Series(first.combined)),
                form=first.form,
                columns=first.columns,
                agreement=first.agreement,
                partial=first.partial,
                identifier=identifier,
            )
        ]

    def _is_easy(self, found: list[Restatement], columns: list[str]) -> bool:
        """Classes that lie far apart can be cut on many measurements, without any leak."""
        study = self.study
        if not study.classes or any("threshold" not in match.form for match in found):
            return False
        apart = any(match.apart for match in found)
        if apart and found[0].combined is not None:
            return True
        left = study.loss_without([*self.aside, *columns])
        return left < (EASY_IF_APART if apart else EASY) * study.baseline

    def _identifiers(self) -> list[Finding]:
        signals = identifier_signals(self.study, self.aside)
        if not signals:
            return []
        columns = sorted(signals, key=lambda name: -signals[name])
        evidence = outcome_by_column(self.study, columns[0])
        share = signals[columns[0]]
        return [self._finding("identifier_signal", "warning", columns, evidence, share=share)]

    def _entity(self) -> list[Finding]:
        context = self.study.context
        if not (entity := discover_entity(self.study, self.aside)):
            return []
        name, share, count = entity.column, None, None
        if context.train is not None:
            data = context.data
            share, count = seen_in_training(data.X[name], context.train.X[name], data.weights)
            if share < 0.1:
                return []
        finding = self._finding(
            "shared_entities",
            "warning",
            [name],
            None if share is None else seen_evidence(share),
            column=name,
            share=share,
            entities=count,
            declared=False,
            remembered=entity.remembered,
            fixed=entity.fixed,
        )
        self.aside += entity.fixed  # they tell the entities apart as well
        return [finding]

    def _given_away(self) -> list[Finding]:
        """The columns that give away one outcome; those of another come up in the next round."""
        return next(filter(None, map(self._marked, [self.giveaways, *self.sides])), [])

    def _marked(self, giveaways: Giveaways) -> list[Finding]:
        study = self.study
        found = [
            (subset, expected)
            for subset, expected in giveaways.find(self.aside)
            if self.aside or study.context.uses(subset.column)
        ]
        if not found:
            return []
        first, expected = found[0]
        subsets = [subset for subset, _ in found if subset.outcome == first.outcome]
        columns = [subset.column for subset in subsets]
        groups = [
            (f"{subset.column}: {subset.level or subset.rule}", subset.rows)
            for subset in subsets[:6]
        ]
        groups.append(("all other rows", ~np.any([subset.rows for subset in subsets], axis=0)))
        classes = study.context.model.predictor.classes
        finding = self._finding(
            "outcome_given_away",
            "warning",
            columns,
            outcome_in(study, groups),
            rule=first.rule,
            level=first.level,
            cut=giveaways.cut,
            share=study.mean(first.rows),
            purity=giveaways.purity(first),
            expected=expected,
            outcome=str(classes[first.outcome]) if classes else None,
            usual_value=None if classes else float(commonest(study.y)),
            is_usual=first.outcome == 1,
        )
        return [finding]

    def _dominant(self) -> list[Finding]:
        self.leading = found = dominance(self.study, self.giveaways, self.dependence, self.aside)
        if found is None or found.sign is None:
            return []
        name = found.columns[0]
        return [
            self._finding(
                "dominant_column",
                "warning",
                found.columns,
                outcome_by_column(self.study, name),
                share=found.share,
                sign=found.sign,
                alone=self.study.alone[name],
            )
        ]

    def _strong(self) -> list[Finding]:
        """Strength with no second sign is worth a look, and no more."""
        study = self.study
        used = [name for name in study.names if study.context.uses(name)]
        strong = sorted(
            (name for name in used if study.alone[name] >= STRONG_ALONE),
            key=lambda name: -study.alone[name],
        )
        leading = self.leading
        if leading and study.alone[leading.columns[0]] < FAIR_ALONE:
            leading = None
        if not (columns := leading.columns if leading else strong):
            return []
        return [
            self._finding(
                "strong_column",
                "note",
                columns,
                outcome_by_column(study, columns[0]),
                share=leading.share if leading else None,
                alone=study.alone[columns[0]],
            )
        ]


def _quartiles(study: Study) -> list[float]:
    """The median first."""
    cuts = np.quantile(study.y, [0.5, 0.75, 0.25], weights=study.weights, method="inverted_cdf")
    return [cut for cut in dict.fromkeys(cuts.tolist()) if cut < study.y.max()]
