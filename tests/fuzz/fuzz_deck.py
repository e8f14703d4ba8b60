"""Fuzzes the deck parser, checker and expander: `python tests/fuzz/fuzz_deck.py [SECONDS]`."""

import importlib
import re

from fuzzing import ROOT, fuzz

seeds = [text for text, _, _ in importlib.import_module("deck.test_refusals").CASES if "1e9" not in text]
seeds.append(importlib.import_module("convert.test_tidy").WHOLE_RUN)
for path in [*ROOT.glob("examples/**/*.deck"), *ROOT.glob("docs/*.md"), *ROOT.glob("tests/motifs/*.py")]:
    seeds += re.findall(r"\[(?:MOTIF|OP|TABLE)\] [^\n\"`|{]*", path.read_text())

sources = [source for source in (ROOT / "replay/deck").rglob("*.cpp") if source.parent.name != "python"]
fuzz("deck", sources, [seed.encode() for seed in seeds], "-timeout=60", "-max_len=600", "-rss_limit_mb=4000")
