# /// script
# requires-python = ">=3.11"
# dependencies = ["aeon==1.6.0"]
# ///
"""aeon's MiniRocket. It needs an older NumPy than ours, so `uv run --script` runs it apart.

Arguments: an .npz with `windows`, `labels`, `seed` and any sets named `test...`. Prints, as JSON,
the answers for each of those sets.
"""

import json
import sys

import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier

with np.load(sys.argv[1]) as given:
    classifier = MiniRocketClassifier(random_state=int(given["seed"]))
    classifier.fit(given["windows"], given["labels"])
    tests = [name for name in given if name.startswith("test")]
    print(json.dumps({name: classifier.predict(given[name]).tolist() for name in tests}))
