"""Which switch and taper give the most for the money? Run: python examples/radix/study.py [RANKS [SIMULATOR]]

It does what this command does, with prices that grow with a switch's ports:

    motifdeck predict transpose.deck --ranks 128 --radix 12,24,48 --taper 1,2 --csv radix.csv
"""

import sys
from pathlib import Path

from motifdeck.network.platform import platforms
from motifdeck.predict.sweep import predict
from motifdeck.predict.table import Prediction

PRICE_OF_A_PORT, PRICE_OF_A_CABLE = 400, 150


def study(ranks: int = 128, simulator: str = "simgrid") -> Prediction:
    prices = {"taper": ["1,2"], "cable_cost": [str(PRICE_OF_A_CABLE)]}
    machines = [
        machine
        for radix in (12, 24, 48)
        for machine in platforms(None, prices | {"radix": [str(radix)], "switch_cost": [str(radix * PRICE_OF_A_PORT)]})
    ]
    return predict(Path(__file__).with_name("transpose.deck"), machines, ranks=ranks, simulator=simulator)


if __name__ == "__main__":
    prediction = study(*map(int, sys.argv[1:2]), *sys.argv[2:3])
    Path("radix.csv").write_text(prediction.csv())
    print(prediction.table(), "\n\n`motifdeck report radix.csv -o radix.html` plots time against cost.")
