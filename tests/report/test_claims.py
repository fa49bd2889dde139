"""Each sentence is read back, and held against the figures that it describes."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import auditor
from auditor.report.messages import words_of
from support.gallery import KINDS, LONG, QUICK, Report, report
from support.loans import amounts, loans, logistic

FIGURE = r"×?(−?[\d,]*\.?\d+)(%?)"
every_kind = pytest.mark.parametrize("kind", KINDS)


def agrees(printed, value):
    """To the last digit that is printed. Zeros that end a whole number may be rounding."""
    digits, percent = re.match(FIGURE, printed).groups()
    digits = digits.replace(",", "").replace("−", "-")
    whole, point, decimals = digits.partition(".")
    unit = 10.0 ** (-len(decimals) if point else len(whole) - len(whole.rstrip("0") or "0"))
    return abs(float(digits) - value * (100 if percent else 1)) <= 0.5001 * unit


def alt_texts(page):
    return [attributes["aria-label"] for tag, attributes in page.elements if tag == "svg"]


@every_kind
def test_no_line_has_a_slip_of_the_pen_or_a_needless_digit(kind):
    shown = report(kind)
    assert shown.record.complete and shown.slips() == []
    assert not re.search(r"0\.0000\d", shown.text)


@every_kind
def test_what_is_said_of_a_curve_is_true_of_the_curve(kind):
    shown = report(kind)
    effects = {effect.feature: effect.shown for effect in shown.record.effects}
    point = r"(\S+) \((.+?)\)"
    claim = rf"Effect of (.+?)\. (By ALE)?(.*) (rises|falls|ranges) from {point} to {point}(.*)"
    claims = [found for alt in alt_texts(shown) if (found := re.match(claim, alt))]
    assert len(claims) >= 2
    for name, ale, quantity, verb, start, at_start, end, at_end, rest in (
        c.groups() for c in claims
    ):
        curve = effects[name].local if ale else effects[name].dependence
        outputs = shown.record.model.outputs
        output = next((at for at, one in enumerate(outputs) if f"“{one}”" in quantity), 0)
        values = curve.values[:, output]
        if curve.labels is None:
            present = ~np.isnan(curve.positions)
            places, missing, values = curve.positions[present], values[~present], values[present]
            stated = re.findall(r"it is (\S+) where the value is missing", rest)
            assert len(stated) == len(missing) and all(map(agrees, stated, missing))
        ends = [values.argmin(), values.argmax()][:: -1 if verb == "falls" else 1]
        assert agrees(start, values[ends[0]]) and agrees(end, values[ends[1]])
        for printed, at in zip((at_start, at_end), ends, strict=True):
            if curve.labels is None:
                assert agrees(printed.removeprefix("at "), places[at])
            else:
                assert printed == (
                    "missing" if curve.labels[at] is None else f"“{curve.labels[at]}”"
                )
        if verb != "ranges":
            assert places[ends[0]] < places[ends[1]]


def test_the_lowest_level_may_be_missing_and_missing_is_no_end_of_a_range():
    text = report("wide").section("features").text
    assert re.search(
        r"finish The predicted price ranges from \S+ \(missing\) to \S+ \(“Ex”\)", text
    )
    assert re.search(
        r"area The predicted price rises from .{30,60} where the value is missing", text
    )


@every_kind
def test_the_first_page_prints_the_measures_of_the_record(kind):
    shown = report(kind)
    lines, result = shown.first_page.lines, shown.record.performance
    metrics = {metric.name.lower(): metric for metric in result.metrics}
    rows = [at for at, line in enumerate(lines) if line.endswith("is better)")]
    assert 4 <= len(rows) <= 5
    for at in rows:
        name, _, direction = lines[at].lower().rpartition(" (")
        if name == "gini":
            assert agrees(lines[at + 1], result.gini.value)
            continue
        metric = metrics[name]
        assert direction.startswith("lower") == metric.lower_is_better
        assert agrees(lines[at + 1], metric.model.value)
        assert np.isnan(metric.baseline) or agrees(lines[at + 2], metric.baseline)


def test_the_first_page_is_the_audit():
    shown = report("credit")
    text, owner = shown.first_page.text, shown.record.settings.owner
    assert owner.name in text and owner.purpose in text
    assert "Clear." in text and "2 findings were waived" in text
    rival = shown.record.comparison.contenders[1].metrics
    own, baseline, compared = re.search(r"AUC \(.*?\) (\S+) (\S+) (\S+) ≥ 0.8 met", text).groups()
    assert agrees(own, shown.audit.metrics()["auc"]) and agrees(baseline, 0.5)
    assert agrees(compared, next(one.model.value for one in rival if one.name == "AUC"))
    slope = re.search(r"The slope is (\S+)", text)[1]
    assert agrees(slope, shown.record.performance.calibration[0].slope.value)
    assert "The model reads Age. Results differ between the groups of Age." in text
    first, second, third = shown.record.unconfirmed
    assert f"Are {first}, {second} and {third} known when the prediction is made?" in text
    assert f"It relies most on {first}" in alt_texts(shown.first_page)[0]
    assert shown.text.count("does not show that") == text.count("does not show that") == 1


@pytest.mark.parametrize(
    ("kind", "name"),
    [("glm", "Poisson GLM (statsmodels)"), ("wide", "Gradient-boosted trees (XGBoost)")],
)
def test_a_model_is_named_as_its_owner_would(kind, name):
    assert report(kind).first_page.lines[1] == name


def test_a_list_that_is_cut_says_so():
    shown = report("wide")
    assert "The leading 20 of 40 features" in shown.section("reliance").text
    assert "What it relies on: the leading" in shown.first_page.text
    drawn = sum(alt.startswith("Effect of") for alt in alt_texts(shown))
    assert f"The other {40 - drawn} features are not drawn" in shown.section("features").text


def test_the_table_of_importance_prints_each_measure():
    shown = report("credit")
    lines, record = shown.section("reliance").lines, shown.record
    (gains,) = record.summaries
    for feature in record.features:
        at = next(at for at, line in enumerate(lines) if line.rstrip(" *") == feature.name)
        shuffled, _, shapley, own = lines[at + 1 : at + 5]
        assert agrees(shuffled, feature.importance) and agrees(shapley, feature.mean_abs_shapley)
        assert agrees(own, gains.shares[gains.features.index(feature.name)])


def test_a_log_link_gives_relativities_with_levels_in_order():
    shown = report("glm")
    lines = shown.section("reliance").lines
    (term,) = [term for term in shown.record.summaries[0].terms if term.feature == "region"]
    levels = [at for at, line in enumerate(lines) if re.fullmatch("“.*”", line)]
    assert [lines[at] for at in levels] == ["“north”", "“other”", "“south”"]
    for at, level in zip(levels, term.levels, strict=True):
        assert agrees(lines[at + 2], np.exp(level.difference.value[0]))


def test_a_subsample_of_the_training_rows_is_disclosed():
    shown = report("glm")
    used = shown.record.rivals.training_rows
    assert used < 10_500 and f"fitted on {used:,} of the 10,500 training rows" in shown.text


def test_words_fit_the_kind_of_model():
    assert "forest" not in report("wide").text
    assert "black box" in report("black_box").first_page.text
    assert "black box" not in report("glm").text
    logged = report("logged_target").text
    assert "tends to fall short on average" in logged and "no offset" not in logged.lower()
    assert "of the variance of the column’s ranks" in report("credit").section("groups").text


def test_the_index_gives_each_feature_the_number_of_its_chart_and_the_numbers_run_in_order():
    html = report("wide").html
    section = re.search(r'<h2 id="features"><span class="number">(\d+)', html)[1]
    titles = re.findall(r'id="(feature-\d+)">\s*(?:<[^>]*>)*?(\d+\.\d+)&nbsp;', html)
    index = re.findall(r'<a href="#(feature-\d+)">(?:(?!</a>).)*</a>&nbsp;\(([\d.]+)\)', html)
    assert len(index) > 13 and sorted(index) == sorted(titles)
    assert [number for _, number in titles] == [f"{section}.{at + 1}" for at in range(len(index))]


def test_long_names_are_never_cut_to_the_same_stub():
    charts = re.findall(r"<svg.*?</svg>", report("wide").html, re.DOTALL)
    cut = [re.findall(r">([^<>]*…[^<>]*)</text>", chart) for chart in charts]
    assert max(map(len, cut)) >= 3 and all(len(set(labels)) == len(labels) for labels in cut)
    assert all(LONG.format(at) in report("wide").text for at in (1, 2, 3))


@every_kind
def test_each_finding_says_what_to_do(kind):
    record = report(kind).record
    for finding in record.findings:
        words = words_of(finding, record, False)
        assert words["message"] and words["advice"]


def test_a_score_that_falls_with_the_risk_is_described_as_it_runs():
    shown = report("scorecard")
    assert "A high score speaks against that" in shown.first_page.text
    assert "that of a logistic curve, fitted to its scores" in shown.first_page.text
    cases = shown.section("cases").text
    ends = [
        re.search(rf"{end} score:.*?(\S+) (?:Highest|Typical)", cases)
        for end in ("Lowest", "Highest")
    ]
    assert float(ends[0][1]) < 600 < float(ends[1][1])


def test_a_missed_limit_reads_the_same_in_the_table_and_in_its_finding():
    shown = report("rejected")
    (printed,) = re.findall(r"Recall \(higher is better\) (\S+)", shown.first_page.text)
    assert f"It is {printed}, and must be at least 95%" in shown.section("findings").text
    assert all(source.name in shown.first_page.text for source in shown.record.provenance.compared)


@pytest.mark.parametrize("size", [1e-7, 1e-2, 1e10])
def test_cases_and_importances_keep_their_digits_at_any_size(size):
    table = amounts(rows=400).assign(y=lambda table: size * table.y)
    model = LinearRegression().fit(table[["income"]], table.y)
    shown = Report(auditor.audit(model, table, "y", **QUICK))

    def read(text):
        scaled = text.replace("−", "-").replace(",", "").replace("+", "")
        return float(scaled.replace(" billion", "e9").replace(" million", "e6"))

    case, lines = shown.record.shapley.cases[0], shown.section("cases").lines
    figures = lines[lines.index("This row") + 1 :][:3]
    assert list(map(read, figures)) == pytest.approx(
        [case.baseline, case.rest, case.margin], rel=0.05
    )
    lines = shown.section("reliance").lines
    unit = next(line for line in lines if line.startswith("Shuffled,")).partition(", in ")[2]
    unit = 1e-6 if unit == "millionths" else read(unit.removeprefix("units of "))
    printed = lines[lines.index("income") + 1].split()[0]
    assert agrees(printed, shown.record.features[0].importance / unit)


def test_of_many_classes_the_same_are_drawn_in_the_same_colours_throughout():
    table = loans(rows=1_200)
    table["y"] = pd.qcut(table.income + table.debt / 2 + table.tenure / 4, 12, labels=False)
    html = auditor.audit(logistic(table[:600]), table[600:], "y", **QUICK).html()
    legends = re.findall(r"<figcaption>.*?</figcaption>", html, re.DOTALL)
    keys = [re.findall(r'color: (#\w+)"></span>(\d+)<', legend) for legend in legends]
    assert sum(map(bool, keys)) >= 4 and len({tuple(key) for key in keys if key}) == 1


def test_a_model_that_refuses_changed_rows_is_not_said_to_have_too_few():
    table = amounts(rows=300)[["income", "tenure", "y"]]
    known = set(zip(table.income, table.tenure, strict=True))

    def strict(rows):
        if not known.issuperset(zip(rows.income, rows.tenure, strict=True)):
            raise ValueError("unknown combination")
        return 20 + 3 * rows.income + 2 * rows.tenure

    shown = Report(auditor.audit(strict, table, "y", **QUICK))
    assert "this step failed" in shown.section("features").text
    assert "What it relies on could not be measured" in shown.first_page.text
