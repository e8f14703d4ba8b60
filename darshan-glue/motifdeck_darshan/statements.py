"""One phase as deck statements: a motif where its ranks all do the same, and otherwise plain operations and tables."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from motifdeck_darshan.order import PLACE
from motifdeck_darshan.phases import Numbers, Phase, tile_ranks
from motifdeck_darshan.sizes import Runs, count_of
from motifdeck_darshan.values import CALL_INDEX, RANK, VISIT_INDEX, Value, listed, named, value
from motifdeck_darshan.visits import Share, Sweep, Visit
from motifdeck_deck import Job, Kind, Row, Statement, format_ranks

_FILE_COMM, _BARRIER_COMM = 1, 2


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
        kind, name, {key.rstrip("_"): str(given) for key, given in keys.items() if given not in ("", None)}
    )


def duration(seconds: float) -> str:
    """Empty below a nanosecond."""
    for unit, length_s in (("s", 1), ("ms", 1e-3), ("us", 1e-6), ("ns", 1e-9)):
        if seconds >= length_s:
            return f"{seconds / length_s:.6g}{unit}" if seconds >= 1000 else f"{seconds / length_s:.4g}{unit}"
    return ""


def column(job: Job, rows: Iterable[tuple[Iterable[int], Runs]]) -> Value:
    """A value that takes each rank through its runs: a number if they are all the same, or else a new table."""
    owners: dict[tuple[tuple[int, int], ...], list[Iterable[int]]] = defaultdict(list)
    for ranks, runs in rows:
        if runs:
            owners[tuple(runs) if len({number for number, _ in runs}) > 1 else ((runs[0][0], 1),)].append(ranks)
    if len(owners) < 2 and len(only := next(iter(owners), ((0, 1),))) == 1:
        return value(only[0][0])
    name = f"t{len(job.tables) + 1}"
    job.tables[name] = [
        Row(list(runs), format_ranks(sorted(rank for ranks in sets for rank in ranks))) for runs, sets in owners.items()
    ]
    return named(name)


def _repeated(count: Value, body: list[Statement]) -> list[Statement]:
    return [] if count == value(0) else body if count == value(1) else [Statement(Kind.LOOP, str(count), body=body)]


class PhaseWriter:
    def __init__(self, job: Job, phase: Phase, numbers: Numbers, pace: Pace) -> None:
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
                body.insert(0, op("compute", time=pause, if_=VISIT_INDEX.joined(">", 0)))
            visits = column(self.job, [(series[0].team, [(len(series), 1)]) for series in self.phase.series])
            body = [Statement(Kind.LOOP, str(visits), {"index": str(VISIT_INDEX)}, body)]
        return body

    def _each(self, runs: Callable[[Visit, Share], Runs]) -> Value:
        """A value that runs through `runs` for each visit in turn."""
        return column(
            self.job,
            [
                (share.ranks, [run for visit in series for run in runs(visit, visit.shares[index])])
                for series in self.phase.series
                for index, share in enumerate(series[0].shares)
            ],
        )

    def _count(self, count: Callable[[Share], int]) -> Value:
        return self._each(lambda _, share: [(count(share), 1)])

    def _shares(self) -> list[Share]:
        return [share for series in self.phase.series for visit in series for share in visit.shares]

    def _team(self, visit: Visit) -> int:
        return visit.team[0] // self.tile if self.tile else 0

    def _file_number(self, visit: Visit) -> int:
        return self.numbers.file(visit.file)

    def _first_file(self, visit: Visit) -> int:
        """A motif adds the team's number to this."""
        return self._file_number(visit) - self._team(visit)

    def _numbers(self, number: Callable[[Visit], int]) -> set[tuple[int, ...]]:
        return {tuple(map(number, series)) for series in self.phase.series}

    def _by_visit(self, number: Callable[[Visit], int], uses: Callable[[Share], int]) -> Value:
        """For a line that each visit runs `uses` times."""
        rows = self._numbers(number)
        longest = max(rows, key=len)
        first, step = longest[0], longest[min(1, len(longest) - 1)] - longest[0]
        if step >= 0 and all(own == first + k * step for row in rows for k, own in enumerate(row)):
            return value(first) + VISIT_INDEX * step
        return self._each(lambda visit, share: [(number(visit), uses(share))] * (uses(share) > 0))

    def _by_team(self, number: Callable[[Visit], int], uses: Callable[[Share], int]) -> Value:
        """A file's or folder's number: each team's own, the next team's as in IOR's -C, or one for all."""
        team = RANK // self.tile if self.teams > 1 else value(0)
        # Where a shift wraps round, the lowest number is not the first team's.
        shift = -self._team(min((series[0] for series in self.phase.series), key=number)) % self.teams
        forms: list[tuple[Value, Callable[[Visit], int]]] = [
            (value(0), number),
            (team, lambda visit: number(visit) - self._team(visit)),
            ((team + shift) % self.teams, lambda visit: number(visit) - (self._team(visit) + shift) % self.teams),
        ]

        def rows_needed(form: tuple[Value, Callable[[Visit], int]]) -> float:
            rows = self._numbers(form[1])
            # A sum is harder to read than a table alone, so it must save half the rows.
            return (len(rows) if form[0] == value(0) else 2 * len(rows) - 1) if min(map(min, rows)) >= 0 else math.inf

        part, rest = min(forms, key=rows_needed)
        return self._by_visit(rest, uses) + part

    def _folder(self, uses: Callable[[Share], int] = lambda _: 1) -> Value | None:
        folders = self.numbers.folders
        return self._by_team(lambda visit: folders[visit.file.folder], uses) if folders else None

    def _path(self, uses: Callable[[Share], int] = lambda _: 1) -> dict[str, Value | None]:
        return {"file": self._by_team(self._file_number, uses), "folder": self._folder(uses)}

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
            or (syncs and visit.file.dsync)
            or min(map(min, self._numbers(self._first_file))) < 0
            or not self.tile
            or (parallel and self.tile > 1 and not visit.together)
            or syncs not in ((0, 1, runs[0][1]) if sweep.direction == "write" and visit.file.api != "stdio" else (0,))
            or any((share.of(sweep), share.syncs) != (runs, syncs) for share in shares)
        ):
            return []
        size, calls = runs[0]
        first_file = self._by_visit(self._first_file, lambda _: 1)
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
                file=first_file if first_file != value(0) else "",
                folder=self._folder(),
                gaps=duration(self._calls_gap_s() * calls / (calls + syncs + 1)),
            )
        ]

    def _group(self, together: bool, comm: int) -> Statement:
        """Makes a communicator of the team, or of each rank alone."""
        if tile := self.tile if together else 1:
            return op("comm_group", new=comm, grid=listed(tile, self.job.ranks // tile), along=0)
        return op("comm_group", new=comm, members=format_ranks(self.example.team))

    def _barrier(self) -> list[Statement]:
        if self.tile == self.job.ranks:
            return [op("barrier")]
        return [self._group(True, _BARRIER_COMM), *(op(name, comm=_BARRIER_COMM) for name in ("barrier", "comm_free"))]

    def _opened(self, open_: Statement, body: list[Statement], together: bool) -> list[Statement]:
        """`body` between the file's opening and closing, on the communicator that its interface needs."""
        body = [open_, *body, op("close", handle=0)]
        if open_.args["api"] in ("posix", "stdio") or (together and self.tile == self.job.ranks):
            return body
        open_.args["comm"] = str(_FILE_COMM)
        return [self._group(together, _FILE_COMM), *body, op("comm_free", comm=_FILE_COMM)]

    def _plain(self) -> list[Statement]:
        visit = self.example
        directions = sorted({sweep.direction for sweep in visit.sweeps})
        create = "yes" if "write" in directions else ""
        open_ = op(
            "open", Kind.OP, **self._path(), new=0, api=visit.file.api, access="".join(directions), create=create
        )
        sync = {"handle": 0, "local": "yes" * (visit.file.api == "stdio"), "dsync": "yes" * visit.file.dsync}
        synced = next((sweep for sweep in visit.sweeps if sweep.direction == "write"), visit.sweeps[0])
        # Spread the syncs over the writes, as far as every rank has enough of them.
        period = 0
        if all(share.syncs > 1 for share in self._shares() if share.of(synced)) and (
            synced.collective or not visit.together
        ):
            period = max(-(-count_of(share.of(synced)) // share.syncs) for share in self._shares() if share.of(synced))
        body = []
        for sweep, before in zip(visit.sweeps, (visit.sweeps[0], *visit.sweeps), strict=False):
            if visit.turns and sweep.direction != before.direction:
                body += self._barrier()
            loop = self._sweep(sweep)
            if sweep is synced and period:
                due = (CALL_INDEX % period).joined("==", period - 1)
                loop.body.append(op("sync", Kind.OP, **sync, if_=due if period > 1 else None))
            body.append(loop)
        last_syncs = self._count(lambda share: share.syncs - (count_of(share.of(synced)) // period if period else 0))
        return self._opened(open_, body + _repeated(last_syncs, [op("sync", Kind.OP, **sync)]), visit.together)

    def _sweep(self, sweep: Sweep) -> Statement:
        gap: Value | str = duration(self._calls_gap_s())
        if self.pace.pauses and sweep is self.example.sweeps[0]:
            gap = self._each(lambda _, share: self._gaps_ns(count_of(share.of(sweep))))
        access = op(
            sweep.direction,
            handle=0,
            bytes=self._each(lambda _, share: share.of(sweep)),
            offset=self._offset(sweep.layout.offset),
            collective="yes" if sweep.collective else "",
            gap=gap if gap != value(0) else None,
        )
        return Statement(Kind.LOOP, str(self._count(lambda share: count_of(share.of(sweep)))), body=[access])

    def _offset(self, offset: Value | None) -> Value | None:
        team = self.example.team
        if offset is None or PLACE.formula not in offset.formula.walk():
            return offset
        if self.tile:
            return offset.given(PLACE, RANK if self.teams == 1 else RANK % self.tile)
        if isinstance(team, range):
            return offset.given(PLACE, RANK - team[0])
        return offset.given(PLACE, column(self.job, [([rank], [(place, 1)]) for place, rank in enumerate(team)]))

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
            stat = op("stat", Kind.OP, **self._path(lambda share: share.stats))
            body += _repeated(self._count(lambda share: share.stats), [stat])
        if any(share.opens for share in self._shares()):
            # An HDF5 file cannot be opened while another rank writes it.
            api = "mpiio" if self.example.file.api == "hdf5" else self.example.file.api
            open_ = op("open", Kind.OP, **self._path(lambda share: share.opens), new=0, api=api)
            body += _repeated(self._count(lambda share: share.opens), self._opened(open_, [], together=False))
        return body
