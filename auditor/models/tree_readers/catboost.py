"""CatBoost's trees, from its JSON export."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from pydantic_core import from_json

from auditor.errors import NotApplicable
from auditor.models.tree_readers.reading import Reading
from auditor.trees.ensemble import RawTrees

Json = dict[str, Any]


def read(estimator: Any, encoded: Any) -> Reading:
    if estimator.get_text_feature_indices() or estimator.get_embedding_feature_indices():
        raise NotApplicable("it splits on features that it derives from text or embeddings")
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        estimator.save_model(str(path), format="json")
        model = from_json(path.read_bytes())
    splits: list[Json] = []
    if "oblivious_trees" in model:
        trees = [_symmetric(tree, splits) for tree in model["oblivious_trees"]]
    else:
        trees = [_nested(tree, splits) for tree in model["trees"]]
    left, right, chosen, values = map(np.concatenate, zip(*trees, strict=True))
    if any(split["split_type"] != "FloatFeature" for split in splits):
        raise NotApplicable("it splits on statistics of categories")

    features = {each["feature_index"]: each for each in model["features_info"]["float_features"]}
    tested = [features[split["float_feature_index"]] for split in splits]
    # Leaves choose the split -1, for which each list ends in a filler.
    raw = RawTrees(
        sizes=np.array([len(tree[0]) for tree in trees]),
        left=left,
        right=right,
        column=np.array([each["flat_feature_index"] for each in tested] + [0])[chosen],
        threshold=np.array([split["border"] for split in splits] + [0], np.float32)[chosen],
        missing_right=np.array([e["nan_value_treatment"] == "AsTrue" for e in tested] + [0])[
            chosen
        ],
        values=values * model["scale_and_bias"][0],
    )
    return Reading(raw, np.float32)


def _symmetric(tree: Json, splits: list[Json]) -> tuple[np.ndarray, ...]:
    """One split per level. The first sets the lowest bit of a leaf's number, so it comes last."""
    own = tree["splits"] or []
    leaves = 2 ** len(own)
    left = np.append(np.arange(1, 2 * leaves - 1, 2), np.full(leaves, -1))
    chosen = np.full(len(left), -1)
    chosen[: leaves - 1] = len(splits) + np.repeat(np.arange(len(own)), 2 ** np.arange(len(own)))
    splits += own[::-1]
    values = np.reshape(tree["leaf_values"], (leaves, -1))
    return left, left + 1, chosen, np.concatenate([values[1:], values])


def _nested(tree: Json, splits: list[Json]) -> tuple[np.ndarray, ...]:
    nodes, left, chosen = [tree], [], []
    for node in nodes:  # grows as it is read
        left.append(len(nodes) if "split" in node else -1)
        chosen.append(len(splits) if "split" in node else -1)
        if "split" in node:
            nodes += [node["left"], node["right"]]
            splits.append(node["split"])
    values = np.array([node.get("value", nodes[-1]["value"]) for node in nodes], float)
    return np.array(left), np.array(left) + 1, np.array(chosen), values.reshape(len(nodes), -1)
