"""The steps of a fit: convert each run, align the decks, rewrite them as one, and check the result."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from motifdeck_deck import Deck, Error, Job, Kind, ParsedDeck, Progress, Source, Statement, walk
from motifdeck_extract.conversion import Conversion, convert
from motifdeck_extract.fit.align import Slot, align, all_slots, normalised
from motifdeck_extract.fit.doubts import Doubt, formula_doubt, grid_doubts
from motifdeck_extract.fit.means import LineCounter, Meter, Totals
from motifdeck_extract.fit.report import Fit, FittedValue, LeftOut, Reproduction
from motifdeck_extract.fit.rewrite import MESSAGES, Rewriter, fill_in_defaults
from motifdeck_extract.fit.space import Space, extents_of

MOST_LEFT_OUT = 0.01
# Runs that share less of their traffic than this are not of one program.
LEAST_ALIKE = 0.5


@dataclass(frozen=True)
class Recording:
    name: str
    """For messages only."""
    source: Source
    size: float | None = None


def fit(
    recordings: Sequence[Recording], count_lines: LineCounter, size: str | None = None, progress: Progress | None = None
) -> Fit:
    """`size` names the problem size that each recording then has."""
    if len({recording.source.ranks for recording in recordings}) < 2:
        raise Error("a fit needs runs on at least two different numbers of ranks; three or four are better")
    recordings, jobs = _convert_alike(recordings, progress)
    slots = align([job.body for job in jobs])
    fill_in_defaults(slots)
    meters = [Meter(job, count_lines) for job in jobs]
    _refuse_strangers(recordings, slots, meters)
    space = Space(slots, [job.ranks for job in jobs], size, [recording.size or 1 for recording in recordings])
    if progress:
        progress("fitting formulas", 0, 1)
    rewriter = Rewriter(slots, meters, space)
    job = Job("job1", rewriter.body, params=space.params(), tables=rewriter.tables)
    _name_main_loop(job, rewriter)
    _remove_what_cannot_run(job, rewriter)

    result = Fit(params=job.params, left_out=_left_out(rewriter))
    _mark_assumptions(job, rewriter, result)
    threads = jobs[0].notes.get("threads_per_rank")
    if threads and all(other.notes.get("threads_per_rank") == threads for other in jobs):
        job.notes["threads_per_rank"] = threads
    job.notes |= {"fitted_runs": str(len(jobs)), "assumptions": str(len(result.assumptions))}
    job.notes |= {"lines_left_out": str(len(rewriter.left_out))} if rewriter.left_out else {}
    result.text = Deck([job]).text()
    parsed = ParsedDeck(result.text)
    for statement, line in zip(job.walk(), parsed.model().jobs[0].walk(), strict=True):
        slot = rewriter.slot_of.get(id(statement))
        result.values += [
            FittedValue(line.line, _name(statement), value.key, value.text, value.formula.left_out_error)
            for value in (rewriter.fitted[slot] if slot else [])
        ]
    for run in sorted(range(len(jobs)), key=lambda run: jobs[run].ranks):
        lines = count_lines(parsed.expand(jobs[run].ranks, params=_settings(space, run), check=False))
        fitted = Totals(*map(sum, zip(*lines.values(), strict=True)))
        result.runs.append(Reproduction(recordings[run].name, jobs[run].ranks, meters[run].whole, fitted))
    return result


def _convert_alike(recordings: Sequence[Recording], progress: Progress | None) -> tuple[list[Recording], list[Job]]:
    """Narrow axes hide a pattern, so the run whose grid is widest comes first and shows the others what to find."""

    def width(conversion: Conversion) -> tuple[int, int, int]:
        grids = [extents_of(shape.args["grid"]) for shape in conversion.shapes if "grid" in shape.args]
        widest = max(((len(grid), min(*grid, 3)) for grid in grids), default=(0, 0))
        return *widest, conversion.ranks

    converted = [(recording, convert(recording.source, progress=progress)) for recording in recordings]
    (first, model), *others = sorted(converted, key=lambda pair: width(pair[1]), reverse=True)
    texts = [model.text] + [convert(other.source, progress=progress, hints=model.shapes).text for other, _ in others]
    jobs = [ParsedDeck(text).model().jobs[0] for text in texts]
    for job in jobs:
        job.body = normalised(job.body)
    return [first, *(other for other, _ in others)], jobs


def _share(slots: Iterable[Slot], meter: Meter, run: int) -> float:
    """Of a run's bytes, or of its calls if it moves none."""
    totals = [meter.totals(slot.statements[run]) for slot in slots if run in slot.statements]
    if meter.whole.bytes:
        return sum(line.bytes for line in totals) / meter.whole.bytes
    return sum(line.calls for line in totals) / max(meter.whole.calls, 1)


def _refuse_strangers(recordings: Sequence[Recording], slots: list[Slot], meters: Sequence[Meter]) -> None:
    for run in range(1, len(meters)):
        common = [slot for slot in all_slots(slots) if {0, run} <= slot.statements.keys()]
        alike = max(_share(common, meters[0], 0), _share(common, meters[run], run))
        if alike < LEAST_ALIKE:
            raise Error(
                f"{recordings[0].name} and {recordings[run].name} do not look like runs of one program: only "
                f"{alike:.0%} of their traffic is in lines that both have"
            )


def _name(statement: Statement) -> str:
    return statement.head if statement.kind in (Kind.OP, Kind.MOTIF) else statement.kind.name.lower()


def _name_main_loop(job: Job, rewriter: Rewriter) -> None:
    """Makes the count of the outer loop with the most calls a parameter."""

    def calls(statement: Statement) -> float:
        slots = all_slots([rewriter.slot_of[id(statement)]])
        return sum(rewriter.meters[0].totals(slot.statements[0]).calls for slot in slots if 0 in slot.statements)

    loops = [s for s in job.body if (s.kind == Kind.LOOP or "iterations" in s.args) and "steps" not in job.params]
    if loop := max(loops, key=calls, default=None):
        if loop.kind == Kind.LOOP:
            job.params["steps"], loop.head = loop.head, "steps"
        else:
            job.params["steps"], loop.args["iterations"] = loop.args["iterations"], "steps"


def _settings(space: Space, run: int) -> dict[str, float]:
    return {space.size: space.sizes[run]} if space.size else {}


def _remove_what_cannot_run(job: Job, rewriter: Rewriter) -> None:
    """Leaves out each line that fails the deck's check, at a recorded scale or a larger one: it may need a line that
    is gone, or name ranks that only the recorded runs had."""
    space = rewriter.space
    larger = [ranks for ranks in space.further_ranks() if ranks > max(space.ranks)]
    trials = [(ranks, _settings(space, run)) for run, ranks in enumerate(space.ranks)]
    trials += [(ranks, {}) for ranks in larger[:1] + larger[len(larger) // 4 :][:1]]
    for ranks, settings in trials:
        while True:
            parsed = ParsedDeck(Deck([job]).text(), "fit")
            try:
                parsed.expand(ranks, params=settings)
                break
            except Error as error:
                place = re.fullmatch(r"fit:(\d+): (.*)", str(error))
                lines = zip(parsed.model().jobs[0].walk(), job.walk(), strict=True)
                faulty = next((s for line, s in lines if place and line.line == int(place[1])), None)
                if place is None or faulty is None or id(faulty) not in rewriter.slot_of:
                    raise
                why = f"on {ranks} ranks, {place[2]}"
            # Plain sends and receives stand or fall together, and one without a partner can stall any other line.
            messages = [statement for statement in job.walk() if _is_message(statement)]
            gone = messages if messages and (_is_message(faulty) or "waits for ever" in why) else [faulty]
            for statement in gone:
                rewriter.leave_out(rewriter.slot_of[id(statement)], why)
            job.body = _without(job.body, {id(statement) for statement in gone})


def _is_message(statement: Statement) -> bool:
    return statement.kind == Kind.OP and statement.head in (*MESSAGES, "probe", "mrecv", "imrecv")


def _without(body: list[Statement], gone: set[int]) -> list[Statement]:
    for statement in body:
        statement.body, statement.otherwise = _without(statement.body, gone), _without(statement.otherwise, gone)
    return [statement for statement in body if id(statement) not in gone]


def _left_out(rewriter: Rewriter) -> list[LeftOut]:
    """Refuses the fit if that is too much."""

    def share(slots: Iterable[Slot]) -> float:
        slots = set(slots)
        return max(_share(slots, meter, run) for run, meter in enumerate(rewriter.meters))

    causes = dict.fromkeys(all_slots(rewriter.unaligned), "only some runs have it") | rewriter.left_out
    groups: dict[tuple[str, str], list[Slot]] = {}
    for slot, why in causes.items():
        if slot.is_call:
            groups.setdefault((slot.first.head, why), []).append(slot)
    parts = sorted((LeftOut(*key, share(slots)) for key, slots in groups.items()), key=lambda part: -part.share)
    if share(causes) > MOST_LEFT_OUT:
        listed = "".join(f"\n  {part.name}, {part.share:.1%}: {part.why}" for part in parts[:8] if part.share)
        raise Error(
            f"{share(causes):.1%} of the traffic cannot be scaled, and a fit may leave out {MOST_LEFT_OUT:.0%}:{listed}"
            "\n`motifdeck convert` gives each run a deck for its own number of ranks"
        )
    return parts


def _mark_assumptions(job: Job, rewriter: Rewriter, result: Fit) -> None:
    def comment(doubts: Sequence[Doubt], place: str) -> str:
        result.assumptions += [place + doubt.assumption for doubt in doubts]
        runs = [*result.further_runs, *(doubt.further_run for doubt in doubts if doubt.further_run)]
        result.further_runs = list(dict.fromkeys(runs))
        return "\n".join(f"assumed: {doubt.assumption}" for doubt in doubts)

    space = rewriter.space
    job.comment = comment([doubt for grid in space.grids for doubt in grid_doubts(grid, space)], "")
    for statement in walk(job.body):
        if slot := rewriter.slot_of.get(id(statement)):
            doubts = [doubt for value in rewriter.fitted[slot] if (doubt := formula_doubt(value, space))]
            if slot in rewriter.unaligned:
                doubts.append(Doubt("this runs at every scale, though only some runs have it"))
            # One note for a line is enough where several of its numbers share the doubt.
            statement.comment = comment(list({d.further_run or d: d for d in doubts}.values()), f"{_name(statement)}: ")
