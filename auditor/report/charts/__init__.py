"""The charts, drawn as SVG. All their words come from the templates."""

from collections.abc import Callable

from auditor.report.charts import bars, causal, feature, performance, shapley
from auditor.report.charts.canvas import Canvas

KINDS: dict[str, Callable[..., Canvas]] = {
    "bars": bars.bars,
    "waterfall": shapley.waterfall,
    "beeswarm": shapley.beeswarm,
    "dependence": shapley.dependence,
    "effect": feature.effect,
    "curves": feature.curves,
    "calibration": performance.calibration,
    "calibration_by_class": performance.calibration_by_class,
    "mapping": performance.mapping,
    "ranking": performance.ranking,
    "reversal": causal.reversal,
    "causal_graph": causal.causal_graph,
}
