"""Builds a libFuzzer target with the sanitizers, and runs it. It needs clang."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests"))


def fuzz(name, sources, seeds, *options):
    """Runs tests/fuzz/fuzz_NAME.cpp for the seconds given on the command line."""
    folder = ROOT / "build/fuzz" / name
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / "corpus" / f"seed{number}").write_bytes(seed)
    sources = [ROOT / f"tests/fuzz/fuzz_{name}.cpp", *sources]
    (folder / "all.cpp").write_text("".join(f'#include "{source}"\n' for source in sources))
    flags = ["-std=c++17", "-O1", "-g1", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
    flags += ["-D_GLIBCXX_ASSERTIONS", f"-I{ROOT}/replay", f"-I{ROOT}/converter", f"-I{ROOT}/pmpi"]
    subprocess.run(["clang++", *flags, "all.cpp", "-o", "fuzz"], cwd=folder, check=True)
    seconds = sys.argv[1] if len(sys.argv) > 1 else 120
    sys.exit(subprocess.call(["./fuzz", f"-max_total_time={seconds}", *options, "corpus"], cwd=folder))
