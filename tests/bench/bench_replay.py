"""The replay engine against hand-written C"""

import json
from pathlib import Path
from statistics import median

from measure import RUNS, TIMED, Row, alternate

from support import OPENMPI, ROOT, corpus_runs, motifdeck, replay, run

HERE = Path(__file__).parent
TRIPS = 100_000
STEPS = 300_000
CHEAP_CALLS = (
    f"[LOOP] {STEPS}\n"
    + "".join(f"[OP] irecv from=0 tag={tag} bytes=64\n" for tag in range(4))
    + "".join(f"[OP] send to=0 tag={tag} bytes=64\n" for tag in range(4))
    + "[OP] wait\n[OP] allreduce bytes=8\n[END]\n"
)


def replay_seconds(folder, text, ranks, *options):
    deck = folder / "bench.deck"
    deck.write_text(text)
    return json.loads(replay(deck, ranks, "--json", "-", *options, env=TIMED).stdout)["jobs"][0]["seconds"]


def by_hand(name, ranks, *args):
    """The last number that the program prints."""
    program = OPENMPI.compile(HERE / name, "-O2")
    return float(run(*OPENMPI.launcher(ranks), program, *args, env=TIMED).stdout.split()[-1])


def pingpong(folder, size):
    text = f"[MOTIF] pingpong bytes={size} repeats={TRIPS}"
    motif, loop = alternate(
        lambda: replay_seconds(folder, text, 2, "--warmup", 1) / 2 / TRIPS * 1e9,
        lambda: by_hand("pingpong.c", 2, size, TRIPS) * 1e9,
        # Each launch places its shared memory anew, which moves the latency by several per cent.
        runs=7 * RUNS,
    )
    excess = motif.excess_over(loop)
    value = f"{excess:+.1%} ({motif:.0f} ns against {loop:.0f} ns)"
    return Row(f"pingpong latency at {size} bytes, against a C loop", value, "within 3%", abs(excess.median) <= 0.03)


def compute(folder, microseconds, work):
    count = 200_000 // microseconds
    # A barrier on one rank costs a few nanoseconds, and makes each compute start from a call, as in a real deck.
    text = f"[LOOP] {count}\n[MOTIF] compute time={microseconds}us work={work}\n[OP] barrier\n[END]"
    (taken,) = alternate(lambda: replay_seconds(folder, text, 1) / count * 1e6, runs=3 * RUNS)
    excess = taken.median / microseconds - 1
    value = f"{taken:.2f} us: {excess:+.2%}"
    return Row(f"compute of {microseconds} us, work={work}", value, "within 1%", abs(excess) <= 0.01)


def against_c(folder, text, sizes):
    deck, loop = alternate(
        lambda: replay_seconds(folder, text, 1) / STEPS / 10 * 1e9,
        lambda: by_hand("cheap_calls.c", 1, STEPS, sizes),
        runs=5 * RUNS,
    )
    ratio = deck.over(loop)
    return ratio.median, f"{ratio:.2f} times ({deck:.0f} ns a call against {loop:.0f} ns)"


def engine_cost(folder):
    ratio, value = against_c(folder, CHEAP_CALLS, "fixed")
    return Row("cheap calls, against the same in C", value, "at most 1.1 times", ratio <= 1.1)


def engine_cost_with_draws(folder):
    _, value = against_c(folder, CHEAP_CALLS.replace("bytes=64", "bytes=8*uniform(1,64)"), "random")
    return Row("the same, with each message's size drawn at random", value)


def set_up(folder):
    """Reading, checking, placing and handing out a fitted deck, without MPI's own work."""
    deck, program = folder / "fitted.deck", folder / "setup_steps"
    motifdeck("fit", *corpus_runs("hpcg", folder), "-o", deck, timeout=600)
    engine = ROOT / "replay"
    sources = [HERE / "setup_steps.cpp", *(engine / f"workload/{name}.cpp" for name in ("plan", "placement", "sha256"))]
    library = next((ROOT / "build/package").rglob("libdeck.a"))
    run("c++", "-std=c++17", "-O2", f"-I{engine}", *sources, library, "-o", program)

    def measured(ranks, who):
        seconds, peak_kb = zip(*(run(program, deck, ranks, who).stdout.split() for _ in range(RUNS)), strict=True)
        return median(map(float, seconds)) * 1e3, max(map(int, peak_kb)) / 1e3

    for who, title in [("first", "rank 0"), ("other", "any other rank")]:
        (small_ms, small_mb), (large_ms, large_mb) = measured(64, who), measured(100_000, who)
        value = (
            f"{small_ms:.1f} ms and {small_mb:.0f} MB on 64 ranks; {large_ms:.1f} ms and {large_mb:.0f} MB on 100,000"
        )
        flat = large_ms <= small_ms + 100 and large_mb <= small_mb + 20
        yield Row(f"set-up of HPCG's fitted deck, on {title}", value, "at most 0.1 s and 20 MB more", flat)


def rows(folder):
    yield pingpong(folder, 8)
    yield pingpong(folder, 1024)
    yield compute(folder, 10, "clock")
    yield compute(folder, 1000, "clock")
    yield compute(folder, 10, "arithmetic")
    yield engine_cost(folder)
    yield engine_cost_with_draws(folder)
    yield from set_up(folder)
