"""The `orders` view's vector for case retrieval."""

import numpy as np

from spallwatch.views.hypotheses import ANY_LINE, HYPOTHESES
from spallwatch.views.order_images import FACTS_ROW, HUMP_ROW, SLIP_ROW


def case_features(images: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """(features,) from gray images at each hypothesis' best slip."""
    rows = images[np.arange(HYPOTHESES), :, columns]
    return np.concatenate([rows[:, :FACTS_ROW], images[:, FACTS_ROW, :26]], axis=1).ravel()
