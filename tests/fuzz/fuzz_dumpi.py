"""Fuzzes the DUMPI reader under the sanitizers: `python tests/fuzz/fuzz_dumpi.py [SECONDS]`. It needs clang."""

import importlib
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / "build/fuzz/dumpi"


def main(seconds="120"):
    corpus = FOLDER / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    sys.path.append(str(ROOT / "tests"))
    for make in importlib.import_module("importers.made_logs").DUMPI_RUNS:
        ranks = make()
        (corpus / make.__name__).write_bytes(b"RANK".join(b"".join(rank.records) for rank in ranks))
        (corpus / f"{make.__name__}_files").write_bytes(b"RANK".join(rank.encoded() for rank in ranks[:2]))

    importers = ROOT / "converter/importers"
    sources = [
        Path(__file__).with_suffix(".cpp"),
        *(source for source in importers.glob("*.cpp") if source.name != "module.cpp"),
        *importers.glob("dumpi/*.cpp"),
        *(ROOT / "replay/deck" / name for name in ("comms.cpp", "vocabulary.cpp")),
    ]
    (FOLDER / "all.cpp").write_text("".join(f'#include "{source}"\n' for source in sources))
    flags = ["-std=c++17", "-O1", "-g1", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
    flags += ["-D_GLIBCXX_ASSERTIONS", f"-I{ROOT}/replay", f"-I{ROOT}/converter"]
    subprocess.run(["clang++", *flags, "all.cpp", "-o", "fuzz"], cwd=FOLDER, check=True)
    options = [f"-max_total_time={seconds}", "-timeout=10", "-max_len=4096", "-len_control=0"]
    return subprocess.run(["./fuzz", *options, corpus], cwd=FOLDER, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
