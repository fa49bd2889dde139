"""Four features whose true roles are known, and what an audit can and cannot say of them.

    python examples/causal_graph.py OUT_FOLDER

    cause ---------------> outcome ---> consequence
    masked_cause ---------^   ^
      |                       |
      +--> twin         (unrecorded) ---> stand_in

`masked_cause` is a true cause, but it is recorded with error, and `twin` mirrors it more exactly.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

import auditor

ROLES = {
    "cause": "a true cause",
    "stand_in": "no cause: it stands in for one that nobody recorded",
    "consequence": "no cause: the outcome causes it",
    "masked_cause": "a true cause, masked by its twin",
}


def simulate(rows, seed):
    cause, unrecorded, masked, *noise = np.random.default_rng(seed).normal(size=(7, rows))
    outcome = cause + unrecorded + masked + noise[0]
    return pd.DataFrame(
        {
            "cause": cause,
            "stand_in": unrecorded + 0.3 * noise[1],
            "consequence": outcome + 2 * noise[2],
            "masked_cause": masked + 0.3 * noise[3],
            "twin": 2 * masked,
            "outcome": outcome,
        }
    )


def audit_simulation():
    train, data = simulate(4000, seed=0), simulate(2000, seed=1)
    model = LinearRegression().fit(train.drop(columns="outcome"), train.outcome)
    return auditor.audit(model, data, "outcome", train=train)


if __name__ == "__main__":
    audit = audit_simulation()
    importance = {feature.name: feature.importance for feature in audit.features}
    print("Rise in squared error when a feature is shuffled, and its true role:\n")
    for name, role in ROLES.items():
        print(f"  {name:<14}{importance[name]:6.2f}   {role}")
    print(
        "\nThe model relies on the first three alike, and only one of them is a cause. It ignores"
        "\nthe fourth, which is one. Nothing in the table tells these roles apart, so the report"
        "\ngives every feature the same causal limit, and adds the converse for the fourth."
        f"\n\nRead their blocks under 'Feature by feature' in {audit.save(sys.argv[1]).files[0]}"
    )
