"""Which rows may serve as the background of Shapley values."""

import numpy as np

from auditor.data.labels import label_key
from auditor.data.sample import Sample
from auditor.errors import InputError
from auditor.results.settings import Settings


def background_source(
    data: Sample, train: Sample | None, settings: Settings
) -> tuple[Sample, np.ndarray]:
    """The sample to draw from, and the numbers of its eligible rows."""
    source = data if train is None or settings.background == "eval" else train
    eligible = np.ones(len(source), dtype=bool)
    for name, wanted in settings.background_where.items():
        table = source.X if name in source.X else source.others
        assert table is not None
        keys = {label_key(value) for value in (wanted if isinstance(wanted, list) else [wanted])}
        matching = [value for value in table[name].dropna().unique() if label_key(value) in keys]
        eligible &= table[name].isin(matching).to_numpy(dtype=bool)
    if not eligible.any():
        raise InputError(
            f"No background row has the values {settings.background_where}. "
            "Correct background_where in the settings."
        )
    return source, np.flatnonzero(eligible)
