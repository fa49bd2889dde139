"""The audit in brief: messages of findings, a headline, Markdown and metrics."""

import math
import re

from auditor.report.view import View
from auditor.results.findings import SEVERITIES
from auditor.results.record import AuditRecord

MEASURED_FEATURES = 30


def with_messages(record: AuditRecord) -> AuditRecord:
    findings, view = [], View(record, html=False)
    for finding in record.findings:
        words = view.words(finding)
        message = " ".join(filter(None, (words[part] for part in ("message", "stake", "question"))))
        findings.append(finding.replace(title=words["title"], message=message))
    return record.replace(findings=findings)


def headline(record: AuditRecord) -> str:
    return " ".join(View(record, html=False).render("headline.j2").split())


def markdown(record: AuditRecord, link: str | None) -> str:
    return View(record, html=False).render("summary.md.j2", link=link)


def metrics(record: AuditRecord) -> dict[str, float]:
    severities = [finding.severity for finding in record.open_findings]
    values: dict[str, float | None] = {f"findings.{s}": severities.count(s) for s in SEVERITIES}
    values["failed_steps"] = sum(step.status == "failed" for step in record.steps)
    for metric in record.performance.metrics if record.performance else []:
        key = re.sub(r"\W+", "_", metric.name.lower().replace("²", "2"))
        values |= {key: metric.model.value, f"baseline.{key}": metric.baseline}
    for feature in record.features[:MEASURED_FEATURES]:
        values[f"importance.{feature.name}"] = feature.importance
    return {
        key: float(value)
        for key, value in values.items()
        if value is not None and math.isfinite(value)
    }
