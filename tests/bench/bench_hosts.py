"""Replays on the testbed's hosts, with links so slow that the network takes most of the time

Each code is recorded over shared memory. It and its deck then run on 4 hosts, whose links are set so that the code's
bytes alone take about 12 s. The hosts share this machine's cores.
"""

import json
import os

from bench_fidelity import Code
from measure import RUNS, Row, alternate

from support import OPENMPI, ROOT, TESTBED, has_testbed, info, on_testbed

HOSTS = 4
CODES = ("lammps_melt", "gromacs_water", "qe_silicon")
NETWORK_SECONDS = 12
# Slow links make runs alike, and long.
ROUNDS = 2
# The testbed passes no environment on to its hosts.
FORWARDED = ["-x", "OMP_NUM_THREADS", "-x", "OPENBLAS_NUM_THREADS"]


def replayed(deck, hosts, rate, *args, **options):
    command = [*OPENMPI.launcher(hosts), OPENMPI.replay, deck, "--json", "-", *args]
    return json.loads(on_testbed(hosts, rate, *command, timeout=600, **options).stdout)["jobs"][0]


def bits_per_host(deck, hosts):
    facts = info(deck, "--ranks", hosts)
    return 8 * (facts["p2p"]["bytes"] + sum(each["bytes"] for each in facts["collectives"].values())) / hosts


def code_row(name, folder):
    code, deck = Code(name, folder, HOSTS), folder / "code.deck"
    code.record(deck, {})
    rate = f"{max(round(bits_per_host(deck, HOSTS) / NETWORK_SECONDS / 1e6), 1)}mbit"
    real, ours = alternate(
        lambda: code.seconds({}, before=[TESTBED, HOSTS, rate], launcher_options=FORWARDED),
        lambda: replayed(deck, HOSTS, rate, "--io-dir", folder)["seconds"],
        runs=min(RUNS, ROUNDS),
    )
    excess = ours.excess_over(real)
    value = f"{excess:+.1%} of {real:.1f} s"
    return Row(
        f"{name} on {HOSTS} hosts at {rate}/s: deck against code", value, "within 5%", abs(excess.median) <= 0.05
    )


def congestion_row(folder):
    # Each job has a half of its hosts on either side of the trunk.
    text = (ROOT / "examples/decks/congestion.deck").read_text()
    for job, nodes in [("halo", "0,1,4,5"), ("noise", "2,3,6,7")]:
        text = text.replace(f"[JOB_NAME] {job}\n", f"[JOB_NAME] {job}\n[NID_LIST] {nodes}\n")
    deck = folder / "congestion.deck"
    deck.write_text(text)
    impact = replayed(deck, 8, "400mbit", "--alone", "--repeats", 3, "--set", "steps=2", trunk="400mbit")[
        "congestion_impact"
    ]
    value = f"{impact['median']:.2f} times (from {impact['min']:.2f} to {impact['max']:.2f})"
    measure = "congestion.deck on 8 hosts: the halo beside the all-to-all, across one trunk"
    return Row(measure, value, "at least 1.1 times", impact["min"] >= 1.1)


def rows(folder):
    if not has_testbed():
        print("  skipped: tests/testbed needs root, iproute2 and network namespaces")
        return
    for name in os.environ.get("WORKLOADS", "").split() or CODES:
        yield code_row(name, folder / name)
    yield congestion_row(folder)
