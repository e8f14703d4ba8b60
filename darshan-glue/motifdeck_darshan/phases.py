"""Numbers the files, and gathers the visits that behave alike into phases."""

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


def number_files(files: list[File], ranks: int) -> dict[int, int]:
    """By `id` of each File. The k-th file of team t, of M equal teams, is some base + k * M + t."""
    by_tile: dict[int, list[tuple[File, Sequence[int]]]] = defaultdict(list)
    for file in sorted(files, key=lambda file: min(record.opened_s for record in file.records)):
        if team := team_of(file, ranks):
            by_tile[tile_ranks(team, ranks)].append((file, team))
    numbers: dict[int, int] = {}
    for tile, members in sorted(by_tile.items()):
        base = max(numbers.values(), default=-1) + 1
        used: Counter[int] = Counter()
        for file, team in members:
            index, teams = (team[0] // tile, ranks // tile) if tile else (0, 1)
            numbers[id(file)] = base + used[index] * teams + index
            used[index] += 1
    return numbers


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
    large_bytes = max(1, sum(visit.bytes for visit in visits) // 100)
    by_size: dict[int, dict[Sequence[int], list[Visit]]] = defaultdict(lambda: defaultdict(list))
    for visit in sorted(visits, key=lambda visit: visit.start_s):
        by_size[len(visit.team)][visit.team].append(visit)
    large = [visit for visit in visits if visit.bytes >= large_bytes]
    phases: list[Phase] = []
    for size, teams in sorted(by_size.items()):
        # A series must not run past anything large that its ranks do in teams of another size.
        breaks = [visit.start_s for visit in large if len(visit.team) > size]
        breaks += [phase.start_s for phase in phases if phase.bytes >= large_bytes]
        phases += _gather(teams, sorted(breaks), ranks)
    return sorted(phases, key=lambda phase: phase.start_s)


def _gather(teams: dict[Sequence[int], list[Visit]], breaks: list[float], ranks: int) -> list[Phase]:
    def shape(visit: Visit) -> Hashable:
        team = visit.team
        return (
            bisect_right(breaks, visit.start_s),
            tile_ranks(team, ranks) or team,
            (visit.file.api, visit.together, visit.sweeps, visit.first),
            tuple((share.ranks[0] - team[0], len(share.ranks)) for share in visit.shares),
        )

    phases: dict[Hashable, Phase] = {}
    for visits in teams.values():
        seen: Counter[Hashable] = Counter()
        for key, series in groupby(visits, shape):
            phases.setdefault((key, seen[key]), Phase([])).series.append(list(series))
            seen[key] += 1
    return list(phases.values())
