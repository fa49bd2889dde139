"""One reader per library, each with `read(estimator, encoded) -> Reading`.

`encoded` holds a few rows as the estimator takes them. A reader raises NotApplicable for a model
that is more than a sum of trees. The intercept is not its concern.
"""
