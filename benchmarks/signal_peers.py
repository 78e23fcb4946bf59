"""aeon's figures on one set of series.

It runs in the peers' environment, and prints them as JSON.
"""

import json
import sys
import time

import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier
from aeon.distances import dtw_distance

known, new = (np.loadtxt(path) for path in sys.argv[1:])
MiniRocketClassifier(random_state=0).fit(known[:12, None, 1:], np.arange(12) % 2)
start = time.process_time()
model = MiniRocketClassifier(random_state=0).fit(
    known[:, None, 1:], known[:, 0].astype(int)
)
seconds = time.process_time() - start
warped = [dtw_distance(known[0, 1:], row[1:], window=0.1) ** 0.5 for row in new[:20]]
print(
    json.dumps([model.score(new[:, None, 1:], new[:, 0].astype(int)), seconds, warped])
)
