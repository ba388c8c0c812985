"""Which pairs of classes an entry confuses on the sweep split, from its stored predictions.

python examples/confused_pairs.py leaderboard/entries/lfm-v1/hybrid-compact.json
"""

import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np

import rfibench

entry = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
sweep = rfibench.load(entry["suite"], "sweep")
predicted = np.array([[int(digit, 36) for digit in seed] for seed in entry["predictions"]["sweep"]])

for title, rows in {"Below 0 dB": sweep.snr_db < 0, "0 dB and above": sweep.snr_db >= 0}.items():
    seeds, wrong = np.nonzero((predicted != sweep.label) & rows)
    pairs = Counter(tuple(sorted(pair)) for pair in zip(sweep.label[wrong], predicted[seeds, wrong], strict=True))
    shares = (f"{sweep.classes[a]} and {sweep.classes[b]} {n / len(wrong):.0%}" for (a, b), n in pairs.most_common(4))
    print(f"{title}, {len(wrong)} errors: {', '.join(shares)}")
