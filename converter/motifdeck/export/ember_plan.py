"""A whole job in Ember's own motifs, where they give the same traffic. The result does not grow with the job."""

import re
from dataclasses import dataclass, replace
from itertools import groupby
from math import lcm
from statistics import fmean, pstdev

from motifdeck.export.ember_motifs import BARRIER, MOST, Line, Motif, ember_motif
from motifdeck.export.request import Request
from motifdeck.units import format_seconds
from motifdeck_deck import Deck, Error, Kind, ParsedDeck, Scale, Source, Statement

# Ember's compute is the same on every rank and in every iteration. A job whose compute varies more becomes a trace.
MOST_SPREAD = 0.05
MOST_PERIOD = 1000
MOST_STEPS = 20_000
DRAWS = 250
DISTRIBUTIONS = {"normal", "lognormal", "uniform", "exponential", "empirical"}
TIME_KEYS = {"time", "gap", "gaps", "block_gap"}


class NoEmberMotif(Exception):
    """Says why, as a clause."""


@dataclass
class Repeat:
    times: int
    body: "Plan"


# A number is compute, in ns, and is left only until it is folded into a motif.
Plan = list[Motif | Repeat | str | int]


def _repeat(times: int, body: Plan) -> Plan:
    if times == 0 or not body:
        return []
    if times == 1:
        return body
    if len(body) == 1 and isinstance(body[0], Motif) and body[0].iterations * times <= MOST:
        return [replace(body[0], iterations=body[0].iterations * times)]
    return [Repeat(times, body)]


class _Planner:
    def __init__(self, request: Request, index: int) -> None:
        self.request, self.index = request, index
        self.job = request.jobs[index]
        self.deck = request.deck.model()
        self.spread = 0.0
        self.changes: list[str] = []
        self.steps = 0
        self.lines: dict[int, Plan] = {}
        self.numbers: dict[str, int] = {}
        model = self.job.model
        indices = {s.args["index"] for s in model.walk() if s.kind == Kind.LOOP and "index" in s.args}
        self.varying = {name.lower() for name in ("i", "rank", "src", "dst", *indices, *model.tables)}
        given = [*model.params.items(), *((name.rpartition(".")[2], value) for name, value in request.params.items())]
        self.params = [({name.strip() for name in names.lower().split(",")}, value) for names, value in given]

    def names_in(self, text: str) -> set[str]:
        """With those in the parameters that it uses."""
        names, fresh = set[str](), [text]
        while found := {name for each in fresh for name in re.findall(r"\b[a-z_]\w*", each.lower())} - names:
            names |= found
            fresh = [value for defined, value in self.params if defined & found]
        return names

    def require_steady(self, statement: Statement, text: str, is_time: bool = False) -> None:
        if self.names_in(text) & (self.varying if is_time else self.varying | DISTRIBUTIONS):
            raise NoEmberMotif(f"line {statement.line} varies between ranks or iterations")

    def expand(self, statement: Statement, compute_factor: float) -> Source:
        """The job with this for its body."""
        jobs = [replace(job, body=[statement], tables={}) for job in self.deck.jobs]
        scales = [Scale(compute=compute_factor)]
        deck = ParsedDeck(Deck(jobs, self.deck.seed).text())
        return deck.expand(self.job.source.ranks, self.index, params=self.request.params, scales=scales, check=False)

    def number(self, statement: Statement, text: str) -> int:
        if text not in self.numbers:
            self.require_steady(statement, text)
            source = self.expand(Statement(Kind.OP, "compute", {"time": text}), 1)
            self.numbers[text] = sum(event.get("gap_ns", 0) for event in source.events(0))
        return self.numbers[text]

    def mean_ns(self, statement: Statement, times: list[int]) -> int:
        if any(times):
            spread = pstdev(times) / fmean(times)
            if spread > MOST_SPREAD:
                raise NoEmberMotif(f"the compute on line {statement.line} varies by {spread:.0%}")
            self.spread = max(self.spread, spread)
        return round(fmean(times))

    def compute(self, statement: Statement, args: dict[str, str]) -> int:
        source = self.expand(Statement(Kind.OP, "compute", args | {"iterations": str(DRAWS)}), self.compute_factor)
        ranks = {0, source.ranks // 3, source.ranks // 2, source.ranks - 1}
        times = []
        for rank in ranks:
            own = [event.get("gap_ns", 0) for event in source.events(rank)]
            times += own + [0] * (DRAWS - len(own))
        return self.mean_ns(statement, times)

    @property
    def compute_factor(self) -> float:
        return 1 / self.request.layout.platform.compute_speed

    def line(self, statement: Statement) -> Plan:
        args = dict(statement.args)
        if "on" in args:
            raise NoEmberMotif(f"line {statement.line} runs on only some ranks")
        if not self.number(statement, f"({args.pop('if', '1')})!=0"):
            return []
        times = self.number(statement, args.pop("iterations", "1"))
        for key, value in args.items():
            self.require_steady(statement, "" if key == "name" else value, key in TIME_KEYS)
        once: Plan = [self.compute(statement, {"time": args.pop("gap")})] if "gap" in args else []
        if statement.head == "compute":
            return _repeat(times, [*once, self.compute(statement, args)])
        line = Line(self.expand(replace(statement, args=args), self.compute_factor))
        if (motif := ember_motif(statement.head, line)) is None:
            raise NoEmberMotif(f"no Ember motif has the traffic of line {statement.line}")
        inner_ns = self.mean_ns(statement, list(line.compute_ns.values()))
        if inner_ns and motif.name != "Sweep3D":
            once.append(inner_ns)
            moved = format_seconds(inner_ns / 1e9)
            self.changes.append(
                f"the {moved} of compute among the messages of line {statement.line} comes before them."
            )
        return _repeat(times, [*once, motif])

    def loop(self, loop: Statement) -> Plan:
        times = self.number(loop, loop.head)
        period = lcm(*(max(1, self.number(s, s.head)) for s in loop.body if s.kind == Kind.EVERY))
        if min(period, times) > MOST_PERIOD:
            raise NoEmberMotif(f"the loop on line {loop.line} repeats itself only after {period:,} iterations")
        turns = [self.body(loop.body, iteration) for iteration in range(min(period, times))]

        def in_order(turns: list[Plan]) -> Plan:
            return [item for turn, run in groupby(turns) for item in _repeat(len(list(run)), turn)]

        return _repeat(times // period, in_order(turns)) + in_order(turns[: times % period])

    def body(self, statements: list[Statement], iteration: int | None) -> Plan:
        """`iteration` is known only directly inside a loop, and only as far as its [EVERY] blocks need."""
        plan: Plan = []
        for s in statements:
            self.step()
            if s.kind in (Kind.OP, Kind.MOTIF, Kind.LOOP):
                if id(s) not in self.lines:
                    self.lines[id(s)] = self.loop(s) if s.kind == Kind.LOOP else self.line(s)
                plan += self.lines[id(s)]
            elif s.kind == Kind.EVERY and iteration is not None:
                period = max(1, self.number(s, s.head))
                due = iteration % period == self.number(s, s.args.get("at", str(period - 1)))
                plan += self.body(s.body if due else s.otherwise, None)
            elif s.kind in (Kind.IF, Kind.PHASE):
                holds = s.kind == Kind.PHASE or self.number(s, f"({s.head})!=0")
                plan += self.body(s.body if holds else s.otherwise, None)
            else:
                raise NoEmberMotif(f"line {s.line} varies between ranks or iterations")
        return plan

    def step(self) -> None:
        self.steps += 1
        if self.steps > MOST_STEPS:
            raise NoEmberMotif("it has too many lines")

    def fold(self, plan: Plan, pending_ns: int) -> tuple[Plan, int]:
        """Ember has no compute motif, so compute goes into the next motif. Returns what is left over."""
        folded: Plan = []
        for item in plan:
            self.step()
            if isinstance(item, int):
                pending_ns += item
            elif isinstance(item, Repeat):
                first, left_ns = self.fold(item.body, pending_ns)
                if not first:
                    pending_ns += item.times * (left_ns - pending_ns)
                    continue
                later, pending_ns = self.fold(item.body, left_ns)
                folded += _repeat(item.times, first) if first == later else first + _repeat(item.times - 1, later)
            elif isinstance(item, Motif):
                if pending_ns:
                    if pending_ns > MOST or not item.compute_key:
                        raise NoEmberMotif(f"Ember's {item.name} cannot start with {pending_ns:,} ns of compute")
                    folded.append(replace(item, compute_ns=pending_ns, iterations=1))
                    item, pending_ns = replace(item, iterations=item.iterations - 1), 0
                folded += [item] if item.iterations else []
                _join_halo_and_allreduce(folded)
        return folded, pending_ns


def _join_halo_and_allreduce(plan: Plan) -> None:
    """Halo3D can end with an allreduce of one double, which makes the commonest loop a single motif."""
    match plan[-2:]:
        case [Motif("Halo3D", iterations=1) as halo, Motif("Allreduce", (("count", 1),), compute_ns=0, iterations=1)]:
            if ("doreduce", 0) in halo.params:
                plan[-2:] = [halo.with_params(doreduce=1)]


def plan_job(request: Request, index: int) -> tuple[Plan, list[str]]:
    """The job's motifs, and how their compute differs from the deck's."""
    planner = _Planner(request, index)
    try:
        plan, left_ns = planner.fold(_repeat(planner.job.rounds, planner.body(planner.job.model.body, None)), 0)
    except Error:
        raise NoEmberMotif("its lines depend on each other") from None
    if planner.spread:
        planner.changes.append(f"compute times that vary by up to {planner.spread:.2%} are replaced by their means.")
    # Fini starts with a barrier, so one more changes little.
    return plan + (planner.fold([BARRIER], left_ns)[0] if left_ns else []), planner.changes
