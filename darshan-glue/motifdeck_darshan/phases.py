"""Numbers the files, and gathers the visits that behave alike into phases.

A team's consecutive visits of one shape are a series, and teams with the same series share a phase:

    rank 0   read a   write c0   write c2        phase 1: ranks 0-1 read
    rank 1   read b   write c1   write c3        phase 2: ranks 0-1 write file 2*k+rank, twice

Files keep which folder they share, but not how folders nest.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from statistics import fmean

from motifdeck_darshan.layers import File
from motifdeck_darshan.visits import Visit, team_of


def tile_ranks(team: Sequence[int], ranks: int) -> int:
    """The team's size if it is one of the equal, consecutive teams that the job divides into, or else 0."""
    return len(team) if isinstance(team, range) and ranks % len(team) == team[0] % len(team) == 0 else 0


class Numbers:
    """The deck's numbers for files and folders.

    The k-th file of team t, of M equal teams, is some base + k * M + t, so that one line serves all of them. A file
    takes its number from the team that opens it first.
    """

    def __init__(self, files: list[File], ranks: int) -> None:
        by_tile: dict[int, dict[Hashable, tuple[File, Sequence[int]]]] = defaultdict(dict)
        seen = set()
        for file in sorted(files, key=lambda file: min(record.opened_s for record in file.records)):
            if (team := team_of(file, ranks)) and _identity(file) not in seen:
                seen.add(_identity(file))
                by_tile[tile_ranks(team, ranks)][_identity(file)] = (file, team)
        self._files: dict[Hashable, int] = {}
        folders: list[tuple[int, str]] = []
        for tile, members in sorted(by_tile.items()):
            base = max(self._files.values(), default=-1) + 1
            used: Counter[int] = Counter()
            for identity, (file, team) in members.items():
                index, teams = (team[0] // tile, ranks // tile) if tile else (0, 1)
                self._files[identity] = base + used[index] * teams + index
                folders.append((self._files[identity], file.folder))
                used[index] += 1
        names = dict.fromkeys(name for _, name in sorted(folders))
        base = max(self._files.values(), default=-1) + 1
        self.folders = {name: base + k for k, name in enumerate(names)} if len(names) > 1 else {}
        """By path. Empty if all files lie in one."""

    def file(self, file: File) -> int:
        return self._files[_identity(file)]


def _identity(file: File) -> Hashable:
    # The replay's HDF5 cannot share a file with stdio.
    return file.id, file.api == "hdf5"


@dataclass
class Phase:
    """Teams that each make a series of visits, all of one shape."""

    series: list[list[Visit]]

    @property
    def example(self) -> Visit:
        return self.series[0][0]

    @cached_property
    def start_s(self) -> float:
        return min(series[0].start_s for series in self.series)

    @cached_property
    def end_s(self) -> float:
        return max(visit.end_s for series in self.series for visit in series)

    @cached_property
    def busy_s(self) -> float:
        return fmean(sum(visit.busy_s for visit in series) for series in self.series)

    @cached_property
    def within_visits_s(self) -> float:
        return fmean(sum(max(0, visit.end_s - visit.start_s) for visit in series) for series in self.series)

    @cached_property
    def span_s(self) -> float:
        """How long a team takes, which leaves out waiting for slower teams."""
        return fmean(max(visit.end_s for visit in series) - series[0].start_s for series in self.series)

    @cached_property
    def bytes(self) -> int:
        return sum(visit.bytes for series in self.series for visit in series)

    @cached_property
    def ranks(self) -> list[int]:
        return sorted(rank for series in self.series for rank in series[0].team)


def phases_of(visits: list[Visit], ranks: int) -> list[Phase]:
    """In order of time."""
    # Lesser visits, such as logs and input decks, may change places so that the deck stays short.
    moved = [visit.bytes for visit in visits]
    large_bytes = max(1, sum(moved) // 100)
    by_size: dict[int, dict[Sequence[int], list[Visit]]] = defaultdict(lambda: defaultdict(list))
    for visit in sorted(visits, key=lambda visit: visit.start_s):
        by_size[len(visit.team)][visit.team].append(visit)
    large = [visit for visit, own in zip(visits, moved, strict=True) if own >= large_bytes]
    phases: list[Phase] = []
    for size, teams in sorted(by_size.items()):
        # A series must not run past anything large that its ranks do in teams of another size.
        breaks = [visit.start_s for visit in large if len(visit.team) > size]
        breaks += [phase.start_s for phase in phases if phase.bytes >= large_bytes]
        phases += _gather(teams, sorted(breaks), ranks)
    return sorted(phases, key=lambda phase: (phase.example.round, phase.start_s))


def _gather(teams: dict[Sequence[int], list[Visit]], breaks: list[float], ranks: int) -> list[Phase]:
    def shape(visit: Visit) -> Hashable:
        team = visit.team
        return (
            bisect_right(breaks, visit.start_s),
            tile_ranks(team, ranks) or team,
            (visit.file.api, visit.file.dsync, visit.together, visit.sweeps, visit.round, visit.first),
            tuple((share.ranks[0] - team[0], len(share.ranks)) for share in visit.shares),
        )

    phases: dict[Hashable, Phase] = {}
    for visits in teams.values():
        seen: Counter[Hashable] = Counter()
        for key, series in groupby(visits, shape):
            phases.setdefault((key, seen[key]), Phase([])).series.append(list(series))
            seen[key] += 1
    return list(phases.values())
