"""The peer of `command.py`: a thin report put together from the usual libraries.

python benchmarks/by_hand.py MODEL_URI DATA TRAIN TARGET OUT_FOLDER
"""

import base64
import io
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import mlflow
import pandas as pd
import shap
import weasyprint
from sklearn.inspection import PartialDependenceDisplay, permutation_importance

uri, data, train, target, out = sys.argv[1:]
plt.switch_backend("agg")
model = mlflow.xgboost.load_model(uri)
X = pd.read_parquet(data)
y = X.pop(target)
background = pd.read_parquet(train).drop(columns=target).sample(100, random_state=0)
sections = []


def keep(title):
    picture = io.BytesIO()
    plt.savefig(picture, format="png", bbox_inches="tight")
    plt.close()
    source = base64.b64encode(picture.getvalue()).decode()
    sections.append(f'<h2>{title}</h2><img width="500" src="data:image/png;base64,{source}">')


importance = permutation_importance(model, X, y, scoring="neg_log_loss", n_repeats=5)
plt.barh(X.columns, importance.importances_mean, xerr=importance.importances_std)
keep("Permutation importance")

values = shap.TreeExplainer(model, background)(X[:2000], check_additivity=False)
for plot in (shap.plots.bar, shap.plots.beeswarm):
    plot(values, show=False)
    keep("Shapley values")

for feature in X:
    PartialDependenceDisplay.from_estimator(
        model, X, [feature], kind="both", subsample=40, grid_resolution=30, percentiles=(0, 1)
    )
    keep(feature)

Path(out).mkdir(exist_ok=True)
Path(out, "report.html").write_text("".join(sections))
weasyprint.HTML(string="".join(sections)).write_pdf(Path(out, "report.pdf"))
