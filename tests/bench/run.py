"""`make bench`: runs every bench_*.py here, or those named (`make bench ONLY=recorder`), and prints their rows."""

import importlib
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent))


def main():
    names = sys.argv[1:] or sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))
    for name in names:
        module = importlib.import_module(f"bench_{name}")
        print(f"\n{module.__doc__.splitlines()[0]}")
        with tempfile.TemporaryDirectory() as folder:
            for row in module.rows(Path(folder)):
                verdict = f"; target {row.target}: {'holds' if row.holds else 'MISSES'}" if row.target else ""
                print(f"  {row.measure}\n      {row.value}{verdict}", flush=True)


if __name__ == "__main__":
    main()
