"""What `info` prints for a person."""

from collections.abc import Iterator, Mapping
from typing import Any

from motifdeck.places import places
from motifdeck.runs import Run
from motifdeck.units import aligned, format_bytes, format_count, format_seconds, format_size_class

PLACES_SHOWN = 8


def headline(facts: Mapping[str, Any]) -> dict[str, str]:
    """The main totals, each with its title."""
    time, p2p, io = facts["time"], facts["p2p"], facts["io"]
    parts = {"compute": time["compute_seconds"], "MPI": time["mpi_seconds"], "I/O": time["io_seconds"]}
    lines = {}
    if facts["seconds"] is not None:
        lines["Run time"] = format_seconds(facts["seconds"])
    lines["Mean rank"] = ", ".join(f"{format_seconds(s)} {name}" for name, s in parts.items() if s is not None)
    lines["Messages"] = f"{p2p['messages']:,} ({format_bytes(p2p['bytes'])}) between {p2p['pairs']:,} pairs"
    if io["files"] or io["reads"] or io["writes"]:
        lines["Read"] = f"{format_bytes(io['bytes_read'])} in {io['reads']:,} calls"
        lines["Written"] = f"{format_bytes(io['bytes_written'])} in {io['writes']:,} calls"
        lines["Files"] = format_count(io["files"])
    if facts["buffers"]:
        used = (f"{kind}: {t['calls']:,} calls ({format_bytes(t['bytes'])})" for kind, t in facts["buffers"].items())
        lines["Buffers"] = ", ".join(used)
    per_gpu = {facts.get("ranks_per_gpu"), *(job["notes"].get("ranks_per_gpu") for job in facts.get("jobs", []))}
    if sharing := sorted(str(ranks) for ranks in per_gpu if ranks):
        lines["GPUs"] = f"{' or '.join(sharing)} rank{'s' * (sharing != ['1'])} on each"
    if facts.get("motifs"):
        lines["Motifs"] = ", ".join(facts["motifs"])
    if facts["omitted"]:
        lines["Left out"] = ", ".join(f"{name} ({count:,})" for name, count in facts["omitted"].items())
    if notes := [f"{name}={value}" for job in facts.get("jobs", []) for name, value in job["notes"].items()]:
        lines["Notes"] = " ".join(notes)
    return lines


def trust_lines(fit: Mapping[str, Any], ranks: int) -> list[str]:
    """What a fitted job, or a deck of them, says of itself on this many ranks."""
    counts = ", ".join(map(str, fit["checked"]))
    return [
        *[f"Fitted to, and checked on, runs of {counts} ranks."] * bool(counts),
        f"On {ranks:,} ranks, its bytes and messages may be off by {fit['expected_error']:.1%}.",
        *["The runs do not decide which axis of the grid gets which extent there."] * fit["axes_undecided"],
        *(f"It assumes that {sentence}." for sentence in fit["assumed"].values()),
    ]


def _tables(run: Run) -> Iterator[list[list[str]]]:
    facts = run.facts
    if len(run.jobs) > 1:
        yield [["Job", "ranks", "messages", "bytes", "read", "written", "compute"]] + [
            [
                job["name"],
                format_count(job["ranks"]),
                format_count(job["messages"]),
                *(format_bytes(job[key]) for key in ("bytes", "bytes_read", "bytes_written")),
                format_seconds(job["compute_seconds"]),
            ]
            for job in facts["jobs"]
        ]
    sizes = facts["p2p"]["sizes"]
    yield [["Message size", "messages"]] + [[format_size_class(least), format_count(n)] for least, n in sizes.items()]
    for title, key in (("Collective", "collectives"), ("One-sided", "one_sided")):
        rows = [[op, format_count(t["calls"]), format_bytes(t["bytes"])] for op, t in facts[key].items()]
        yield [[title, "calls", "bytes"], *rows]
    if run.is_deck or run.timed:
        times = ["compute", "MPI", "I/O"] if run.timed else ["compute"]
        yield [["Costliest call sites" if run.timed else "Costliest lines", "calls", "bytes", *times]] + [
            [
                f"{place.what} {place.name:.48}" if run.timed else f"{place.site}: {place.what} {place.name}",
                format_count(place.calls),
                format_bytes(place.bytes),
                *map(format_seconds, place[5:][: len(times)]),
            ]
            for place in places(run)[:PLACES_SHOWN]
        ]


def info_text(run: Run) -> str:
    facts = run.facts
    state = "" if facts["complete"] else ", incomplete"
    lines = [f"{run.input.path}: {facts['kind']}, {facts['ranks']:,} rank{'s' * (facts['ranks'] != 1)}{state}"]
    lines += [f"  {title:<10} {text}" for title, text in headline(facts).items()]
    for job in facts.get("jobs", []):
        if job["fit"]:
            owner = f"{job['name']}: " * (len(facts["jobs"]) > 1)
            lines += ["", *(f"  {owner}{line}" for line in trust_lines(job["fit"], job["ranks"]))]
    lines += ["\n" + aligned(rows, "  ") for rows in _tables(run) if len(rows) > 1]
    if facts["warnings"]:
        lines += ["", *facts["warnings"]]
    return "\n".join(lines)
