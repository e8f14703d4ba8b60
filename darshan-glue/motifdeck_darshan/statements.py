"""One phase as deck statements: a motif where its ranks all do the same, and otherwise plain operations and tables."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from motifdeck_darshan.phases import Phase, tile_ranks
from motifdeck_darshan.sizes import Runs, count_of
from motifdeck_darshan.visits import Share, Sweep, Visit
from motifdeck_deck import Job, Kind, Row, Statement, format_ranks


@dataclass
class Pace:
    """The compute inside a phase, for one team."""

    between_visits_s: float = 0
    between_calls_s: float = 0
    pauses: list[tuple[float, float]] = field(default_factory=list)
    """Further compute between bursts: the fraction of the calls that precede it, and its seconds."""


def op(name: str, kind: Kind = Kind.OP, **keys: object) -> Statement:
    """Keys that are empty or None are left out."""
    return Statement(
        kind, name, {key.rstrip("_"): str(value) for key, value in keys.items() if value not in ("", None)}
    )


def duration(seconds: float) -> str:
    """Empty below a nanosecond."""
    for unit, length_s in (("s", 1), ("ms", 1e-3), ("us", 1e-6), ("ns", 1e-9)):
        if seconds >= length_s:
            return f"{seconds / length_s:.6g}{unit}" if seconds >= 1000 else f"{seconds / length_s:.4g}{unit}"
    return ""


def column(job: Job, rows: Iterable[tuple[Iterable[int], Runs]]) -> str:
    """A value that takes each rank through its runs: a number if they are all the same, or else a new table."""
    owners: dict[tuple[tuple[int, int], ...], list[Iterable[int]]] = defaultdict(list)
    for ranks, runs in rows:
        if runs:
            owners[tuple(runs) if len({value for value, _ in runs}) > 1 else ((runs[0][0], 1),)].append(ranks)
    if len(owners) < 2 and len(only := next(iter(owners), ((0, 1),))) == 1:
        return str(only[0][0])
    name = f"t{len(job.tables) + 1}"
    job.tables[name] = [
        Row(list(runs), format_ranks(sorted(rank for ranks in sets for rank in ranks))) for runs, sets in owners.items()
    ]
    return name


def _repeated(count: str, body: list[Statement]) -> list[Statement]:
    return [] if count == "0" else body if count == "1" else [Statement(Kind.LOOP, count, body=body)]


class PhaseWriter:
    def __init__(self, job: Job, phase: Phase, numbers: dict[int, int], pace: Pace) -> None:
        self.job, self.phase, self.numbers, self.pace = job, phase, numbers, pace
        self.example = phase.example
        self.tile = tile_ranks(self.example.team, job.ranks)
        self.teams = job.ranks // self.tile if self.tile else 1
        self.most_visits = max(map(len, phase.series))

    def statements(self) -> list[Statement]:
        body = (self._motif() or self._plain()) if self.example.sweeps else []
        body += self._metadata()
        if self.most_visits > 1:
            if pause := duration(self.pace.between_visits_s / (self.most_visits - 1)):
                body.insert(0, op("compute", time=pause, if_="k>0"))
            visits = column(self.job, [(series[0].team, [(len(series), 1)]) for series in self.phase.series])
            body = [Statement(Kind.LOOP, visits, {"index": "k"}, body)]
        return body

    def _each(self, runs: Callable[[Visit, Share], Runs]) -> str:
        """A value that runs through `runs` for each visit in turn."""
        return column(
            self.job,
            [
                (share.ranks, [run for visit in series for run in runs(visit, visit.shares[index])])
                for series in self.phase.series
                for index, share in enumerate(series[0].shares)
            ],
        )

    def _count(self, count: Callable[[Share], int]) -> str:
        return self._each(lambda _, share: [(count(share), 1)])

    def _shares(self) -> list[Share]:
        return [share for series in self.phase.series for visit in series for share in visit.shares]

    def _first_file(self, uses: Callable[[Share], int] = lambda _: 1) -> str:
        """The number of team 0's file, for a line that each visit runs `uses` times."""

        def number(visit: Visit) -> int:
            return self.numbers[id(visit.file)] - (visit.team[0] // self.tile if self.tile else 0)

        firsts = {number(visit) - k * self.teams for series in self.phase.series for k, visit in enumerate(series)}
        if len(firsts) > 1:
            return self._each(lambda visit, share: [(number(visit), uses(share))] * (uses(share) > 0))
        return f"{firsts.pop()}" + (f"+k*{self.teams}" if self.most_visits > 1 else "")

    def _file(self, uses: Callable[[Share], int] = lambda _: 1) -> str:
        team = "" if self.teams == 1 else "+rank" if self.tile == 1 else f"+rank//{self.tile}"
        return (self._first_file(uses) + team).removeprefix("0+")

    def _calls_gap_s(self) -> float:
        calls = max(sum(count_of(share.of(sweep)) for sweep in self.example.sweeps) for share in self._shares())
        return self.pace.between_calls_s / self.most_visits / calls

    def _motif(self) -> list[Statement]:
        visit, shares = self.example, self._shares()
        sweep = visit.sweeps[0]
        runs, syncs = shares[0].of(sweep), shares[0].syncs
        parallel = visit.file.api in ("mpiio", "hdf5")
        if (
            len(visit.sweeps) > 1
            or len(runs) != 1
            or runs[0][0] == 0
            or sweep.layout.motif_keys is None
            or self.pace.pauses
            or not self.tile
            or (parallel and self.tile > 1 and not visit.together)
            or syncs not in ((0, 1, runs[0][1]) if sweep.direction == "write" and visit.file.api != "stdio" else (0,))
            or any((share.of(sweep), share.syncs) != (runs, syncs) for share in shares)
        ):
            return []
        size, calls = runs[0]
        first_file = self._first_file()
        return [
            op(
                sweep.direction,
                Kind.MOTIF,
                api=visit.file.api,
                layout="per_rank" if self.tile == 1 else "shared" if self.teams == 1 else "",
                files=self.teams if self.tile > 1 and self.teams > 1 else "",
                collective="yes" if sweep.collective else "",
                bytes=size * calls,
                transfer=size if calls > 1 else "",
                **dict(sweep.layout.motif_keys),
                sync=("", "yes", "each")[min(syncs, 2)],
                truncate="no" if sweep.direction == "write" and not visit.first else "",
                file=first_file if first_file != "0" else "",
                gaps=duration(self._calls_gap_s() * calls / (calls + syncs + 1)),
            )
        ]

    def _opened(self, open_: Statement, body: list[Statement], together: bool) -> list[Statement]:
        """`body` between the file's opening and closing, on the communicator that its interface needs."""
        body = [open_, *body, op("close", handle=0)]
        if open_.args["api"] in ("posix", "stdio") or (together and self.tile == self.job.ranks):
            return body
        open_.args["comm"] = "1"
        tile = self.tile if together else 1
        if tile:
            group = op("comm_group", new=1, grid=f"{tile},{self.job.ranks // tile}", along=0)
        else:
            group = op("comm_group", new=1, members=format_ranks(self.example.team))
        return [group, *body, op("comm_free", comm=1)]

    def _plain(self) -> list[Statement]:
        visit = self.example
        directions = sorted({sweep.direction for sweep in visit.sweeps})
        create = "yes" if "write" in directions else ""
        open_ = op("open", file=self._file(), new=0, api=visit.file.api, access="".join(directions), create=create)
        local = "yes" if visit.file.api == "stdio" else ""
        synced = next((sweep for sweep in visit.sweeps if sweep.direction == "write"), visit.sweeps[0])
        # Spread the syncs over the writes, as far as every rank has enough of them.
        period = 0
        if all(share.syncs > 1 for share in self._shares() if share.of(synced)) and (
            synced.collective or not visit.together
        ):
            period = max(-(-count_of(share.of(synced)) // share.syncs) for share in self._shares() if share.of(synced))
        body = []
        for sweep in visit.sweeps:
            loop = self._sweep(sweep)
            if sweep is synced and period:
                loop.body.append(op("sync", handle=0, local=local, if_=f"i%{period}=={period - 1}"))
            body.append(loop)
        last_syncs = self._count(lambda share: share.syncs - (count_of(share.of(synced)) // period if period else 0))
        return self._opened(open_, body + _repeated(last_syncs, [op("sync", handle=0, local=local)]), visit.together)

    def _sweep(self, sweep: Sweep) -> Statement:
        gap = duration(self._calls_gap_s())
        if self.pace.pauses and sweep is self.example.sweeps[0]:
            gap = self._each(lambda _, share: self._gaps_ns(count_of(share.of(sweep))))
        access = op(
            sweep.direction,
            handle=0,
            bytes=self._each(lambda _, share: share.of(sweep)),
            offset=sweep.layout.offset.format(place=self._place()) if sweep.layout.offset else "",
            collective="yes" if sweep.collective else "",
            gap=gap,
        )
        return Statement(Kind.LOOP, self._count(lambda share: count_of(share.of(sweep))), body=[access])

    def _place(self) -> str:
        team = self.example.team
        if self.tile:
            return "rank" if self.teams == 1 else f"(rank%{self.tile})"
        if isinstance(team, range):
            return f"(rank-{team[0]})"
        return column(self.job, [([rank], [(place, 1)]) for place, rank in enumerate(team)])

    def _gaps_ns(self, calls: int) -> Runs:
        usual_ns = round(self._calls_gap_s() * 1e9)
        pauses_ns: dict[int, int] = defaultdict(int)
        for fraction, seconds in self.pace.pauses if calls else []:
            pauses_ns[min(calls - 1, round(fraction * calls))] += round(seconds * 1e9)
        runs, done = [], 0
        for call, pause_ns in sorted(pauses_ns.items()):
            runs += [(usual_ns, call - done), (usual_ns + pause_ns, 1)]
            done = call + 1
        return [run for run in (*runs, (usual_ns, calls - done)) if run[1] > 0]

    def _metadata(self) -> list[Statement]:
        body = []
        if any(share.stats for share in self._shares()):
            stat = op("stat", file=self._file(lambda share: share.stats))
            body += _repeated(self._count(lambda share: share.stats), [stat])
        if any(share.opens for share in self._shares()):
            # An HDF5 file cannot be opened while another rank writes it.
            api = self.example.file.api.replace("hdf5", "mpiio")
            open_ = op("open", file=self._file(lambda share: share.opens), new=0, api=api)
            body += _repeated(self._count(lambda share: share.opens), self._opened(open_, [], together=False))
        return body
