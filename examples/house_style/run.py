"""A report with a logo, colours and a paragraph of one's own, and the owner's answers.

python examples/house_style/run.py OUT_FOLDER
"""

import sys
from pathlib import Path

from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split

import auditor

train, data = train_test_split(load_diabetes(as_frame=True, scaled=False).frame, random_state=0)
model = Ridge().fit(train.drop(columns="target"), train.target)
audit = auditor.audit(model, data, train=train, config=Path(__file__).with_name("audit.toml"))
print(*audit.save(sys.argv[1]).files, sep="\n")
