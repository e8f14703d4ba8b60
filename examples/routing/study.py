"""What do routes for elephant flows gain? Run: python examples/routing/study.py [SIMULATOR]

It does what this command does:

    motifdeck predict permutation.deck --ranks 64 --shape 4,4:4,4:4 --routing static,greedy,optimal,multipath,adaptive
"""

import sys
from pathlib import Path

from motifdeck.network.platform import platforms
from motifdeck.predict.sweep import predict
from motifdeck.predict.table import Prediction


def study(simulator: str = "simgrid") -> Prediction:
    # The route tables of TraceR and CODES have one port for each destination.
    multipath = ["multipath"] if simulator in ("simgrid", "sst") else []
    machines = platforms(None, {"shape": ["4,4:4,4:4"], "routing": ["static,greedy,optimal", *multipath, "adaptive"]})
    return predict(Path(__file__).with_name("permutation.deck"), machines, ranks=64, simulator=simulator)


if __name__ == "__main__":
    print(study(*sys.argv[1:2]).table())
