"""Fuzzes the DUMPI reader: `python tests/fuzz/fuzz_dumpi.py [SECONDS]`."""

import importlib

from fuzzing import ROOT, fuzz

seeds = []
for make in importlib.import_module("importers.made_logs").DUMPI_RUNS:
    ranks = make()
    seeds.append(b"RANK".join(b"".join(rank.records) for rank in ranks))
    seeds.append(b"RANK".join(rank.encoded() for rank in ranks[:2]))

importers = ROOT / "converter/importers"
sources = [
    *importers.glob("*.cpp"),
    *importers.glob("dumpi/*.cpp"),
    *(ROOT / "replay/deck/events" / name for name in ("comms.cpp", "vocabulary.cpp")),
]
fuzz("dumpi", sources, seeds, "-timeout=10", "-max_len=4096", "-len_control=0")
