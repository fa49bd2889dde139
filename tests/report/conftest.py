from types import SimpleNamespace

import numpy as np
import pandas as pd
import pypdf
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import auditor

MARKUP = '<img src="file:///x" onerror=alert(1)><script>alert(2)</script>'
CONFIG = f"""
sensitive = ["年齢"]

[owner]
name = 'Risk </td>{MARKUP}'
purpose = "{{{{ 7 * 191 }}}}"
reviewers = ["Validation"]
known_when = {{ "_id" = "at application" }}
"""


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    """An audit of a table whose names and levels look like code, and whose values are private."""
    rng, rows = np.random.default_rng(0), 500
    table = pd.DataFrame(
        {
            MARKUP: rng.choice(["$10-$20", "</text></svg>", "*a* | `b`\x00"], rows),
            "cost_$_per_$": rng.lognormal(size=rows),
            "年齢": rng.integers(18, 80, rows),
            "_id": 73_100_000 + rng.permutation(5 * rows)[:rows],
            "email": [f"secret{at}@example.org" for at in range(rows)],
            "town": np.append(rng.choice(["north", "south"], rows - 2), ["hamlet", "hamlet"]),
            "a very long name " * 12: rng.normal(size=rows),
        }
    )
    risk = (table[MARKUP] == "$10-$20") + np.log(table["cost_$_per_$"]) + table._id.rank(pct=True)
    table["<b>y"] = np.where(risk + rng.normal(size=rows) > 1, "<i>bad", "good")
    train, data = table[::2], table[1::2]
    levelled = [MARKUP, "email", "town"]
    encode = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), levelled), remainder=StandardScaler()
    )
    model = make_pipeline(encode, LogisticRegression()).fit(train.iloc[:, :-1], train["<b>y"])
    folder = tmp_path_factory.mktemp("awkward")
    (folder / "audit.toml").write_text(CONFIG, encoding="utf-8")
    audit = auditor.audit(model, data, train=train, positive="<i>bad", config=folder / "audit.toml")
    assert audit.complete and not audit.save(folder / "out").problems
    pdf = pypdf.PdfReader(folder / "out" / "report.pdf")
    return SimpleNamespace(
        audit=audit,
        data=data,
        markup=MARKUP,
        out=folder / "out",
        html=(folder / "out" / "report.html").read_text(encoding="utf-8"),
        json=(folder / "out" / "audit.json").read_text(encoding="utf-8"),
        pdf=pdf,
        pdf_text=" ".join(page.extract_text() for page in pdf.pages),
    )
