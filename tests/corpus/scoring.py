"""Scores `convert` and `fit` against recorded real codes; README.md defines the columns. It starts no MPI job."""

import argparse
import json
import re
import subprocess
import tarfile
import tempfile
from pathlib import Path

ARCHIVES = {path.name.split(".")[0]: path for path in sorted(Path(__file__).parent.glob("*.tar.gz"))}
LIMIT = {"regular": 0.05, "irregular": 0.25}
JUDGED = {
    "regular": ("by_pair", "bytes", "messages", "collectives"),
    "irregular": ("bytes", "messages", "collectives", "pairs"),
}


def on_path(*words):
    """Run the `motifdeck` on PATH."""
    try:
        return subprocess.run(["motifdeck", *map(str, words)], capture_output=True, text=True, timeout=300)
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(words, 124, "", "no answer in 300 s")


def unpack(archive, folder):
    """Extract an archive into `folder`, and return its traces, smallest first."""
    with tarfile.open(archive) as tar:
        tar.extractall(folder)
    return sorted((folder / "runs").iterdir(), key=lambda run: int(run.stem))


def totals(summary):
    pairs, collectives = summary["pairs"], summary["collectives"].values()
    return {
        "bytes": sum(pair[3] for pair in pairs) + sum(c["bytes"] for c in collectives),
        "messages": sum(pair[2] for pair in pairs),
        "pairs": len(pairs),
        "collectives": sum(c["calls"] for c in collectives),
    }


def errors(real, deck):
    """The share by which each of a deck's totals is off. Both arguments are as `info --full --json` prints them."""
    wanted, got = totals(real), totals(deck)
    found = {key: (got[key] - wanted[key]) / max(wanted[key], 1) for key in wanted}
    a, b = ({(pair[0], pair[1]): pair[3] for pair in side["pairs"]} for side in (real, deck))
    found["by_pair"] = sum(abs(a.get(p, 0) - b.get(p, 0)) for p in a.keys() | b.keys()) / max(sum(a.values()), 1)
    return found


def score(archive, motifdeck=on_path):
    """One code's row. `motifdeck` runs a command, and returns a CompletedProcess whatever its status."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        runs = unpack(archive, folder)
        kind = json.loads((folder / "about.json").read_text())["kind"]
        row = {"code": archive.name.split(".")[0], "kind": kind, "lines": None, "motifs": None, "bundles": False}
        row |= {"fit_lines": None, "unseen": {}, "scales": False}

        def bundles(deck):
            return motifdeck("bundle", deck, "-o", deck.with_suffix(".tar.gz")).returncode == 0

        def refused(done):
            return row | {"refusal": " ".join(done.stderr.split())[-90:]}

        converted, fitted = folder / "one.deck", folder / "any.deck"
        done = motifdeck("convert", runs[-1], "-o", converted)
        if done.returncode == 0:
            share = re.search(r"Motifs explain ([\d.]+)%", done.stdout + done.stderr)
            row["lines"] = len(converted.read_text().splitlines())
            row["motifs"] = float(share[1]) / 100 if share else None
            row["bundles"] = bundles(converted)

        done = motifdeck("fit", *runs, "-o", fitted)
        if done.returncode:
            return refused(done)
        row["fit_lines"] = len(fitted.read_text().splitlines())
        row["bundles"] &= bundles(fitted)
        for real in sorted(folder.glob("real/*.json")):
            done = motifdeck("info", fitted, "--ranks", real.stem, "--full", "--json")
            if done.returncode:
                return refused(done)
            deck = json.loads(done.stdout)
            claimed = {"claimed": deck.get("expected_error")}
            row["unseen"][real.stem] = errors(json.loads(real.read_text()), deck) | claimed
        row["scales"] = all(abs(found[key]) <= LIMIT[kind] for found in row["unseen"].values() for key in JUDGED[kind])
        return row


def show(row):
    def cell(value, form):
        return "-" if value is None else format(value, form)

    unseen = "; ".join(
        f"at {ranks}: " + " ".join(f"{key} {cell(value, '+.0%')}" for key, value in found.items())
        for ranks, found in row["unseen"].items()
    )
    print(
        f"{row['code']:13}{row['kind']:10}{cell(row['lines'], 'd'):>6}{cell(row['motifs'], '.0%'):>7}"
        f"{'yes' if row['bundles'] else 'NO':>8}{cell(row['fit_lines'], 'd'):>6}{'yes' if row['scales'] else 'NO':>7}"
        f"  {unseen}{row.get('refusal', '')}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(prog="score", description=__doc__)
    parser.add_argument("--json", type=Path, help="also write the rows to this file")
    parser.add_argument("archives", nargs="*", type=Path, default=list(ARCHIVES.values()))
    options = parser.parse_args()
    print(f"{'code':13}{'kind':10}{'lines':>6}{'motifs':>7}{'bundles':>8}{'fit':>6}{'scales':>7}")
    rows = []
    for path in options.archives:
        rows.append(score(path))
        show(rows[-1])
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1))
    print(f"{sum(r['bundles'] for r in rows)} of {len(rows)} bundle, and {sum(r['scales'] for r in rows)} scale")
