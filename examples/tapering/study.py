"""What does a taper save, and which codes pay for it? Run: python examples/tapering/study.py [RANKS [SIMULATOR]]"""

import sys
from pathlib import Path

from motifdeck.network.platform import platforms
from motifdeck.predict.sweep import predict


def slowdowns(ranks: int = 64, simulator: str = "simgrid") -> dict[str, list[float]]:
    """Print the table, and return each deck's time at each taper over its time on the full tree."""
    trees = platforms(None, {"shape": [f"8,8:{-(-ranks // 8)}"], "taper": ["1,2,4"]})
    results = {
        deck.stem: predict(deck, trees, ranks=ranks, simulator=simulator).rows
        for deck in sorted(Path(__file__).parent.glob("*.deck"))
    }
    ratios = {name: [row.seconds / rows[0].seconds for row in rows] for name, rows in results.items()}
    print("taper  switches  cables" + "".join(f"{name:>10}" for name in results))
    for at, row in enumerate(results["halo"]):
        print(f"{row.taper:5g}{row.switches:10}{row.cables:8}" + "".join(f"{own[at]:9.2f}x" for own in ratios.values()))
    return ratios


if __name__ == "__main__":
    slowdowns(*map(int, sys.argv[1:2]), *sys.argv[2:3])
