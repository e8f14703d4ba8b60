"""The files `plan` and `deck`, for simulators that run the deck itself (converter/exporters/lower/plan.hpp)."""

from collections.abc import Mapping
from pathlib import Path

from motifdeck.bundling.sanitise import sanitise
from motifdeck.export.lowering import Abilities, rules
from motifdeck.export.request import Request
from motifdeck.network.layout import Seat
from motifdeck_deck import Deck, Job, Kind, format_ranks


def _set(job: Job, setting: str, value: str) -> None:
    """As --set does. The value takes the place of the first parameter that it names."""
    owner, _, listed = setting.lower().rpartition(".")
    names = [name.strip() for name in listed.split(",")]
    known = {name for key in job.params for name in key.split(",")}
    if owner not in ("", job.name.lower()) or known.isdisjoint(names):
        return

    def unused(name: str) -> str:
        while name in known:
            name += "_"
        known.add(name)
        return name

    key = ",".join(name if name in known else unused("absent") for name in names)
    params = {}
    for old, text in job.params.items():
        params[",".join(unused(name) if name in names else name for name in old.split(","))] = text
        if not set(names).isdisjoint(old.split(",")):
            params.setdefault(key, value)
    job.params = params


def _sanitised(request: Request) -> Deck:
    """With the request's settings in it, and none of its author's words."""
    deck = request.deck.model()
    for job in deck.jobs:
        for setting, value in request.params.items():
            _set(job, setting, value)
        job.fit, job.notes = {}, {}
        for statement in job.walk():
            if statement.kind in (Kind.OP, Kind.MOTIF) and statement.head == "plugin":
                args, statement.head = statement.args, "compute"
                statement.args = {key: args[key] for key in ("on", "if", "iterations") if key in args}
                statement.args["time"] = args.get("gap", "0")
    sanitise(deck, request.deck.file, keep_hdf5=True)
    return deck


def write_plan(request: Request, can: Abilities, numbers: Mapping[Seat, int], folder: Path) -> None:
    """`numbers` has each seat's rank in the simulator."""
    deck = _sanitised(request)
    (folder / "deck").write_text(deck.text())
    plan = [f"compute {1 / request.layout.platform.compute_speed!r}"]
    for job in request.jobs:
        seats = format_ranks([numbers[seat] for seat in job.seats])
        lines = format_ranks([statement.line for statement in deck.jobs[job.index].walk()] or [0])
        plan.append(f'job {job.index} {job.source.ranks} {job.repeats:d} {seats} {lines} "{rules(request, job, can)}"')
    (folder / "plan").write_text("\n".join(plan) + "\n")
