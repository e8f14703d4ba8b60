"""What a log amounts to: its totals, and a deck or events that do the same."""

from dataclasses import dataclass, replace
from typing import Any

from motifdeck_darshan import dxt, timeline
from motifdeck_darshan.apmpi import collectives_of
from motifdeck_darshan.findings import Findings
from motifdeck_darshan.layers import File, files_of
from motifdeck_darshan.log import Log
from motifdeck_darshan.phases import Numbers, phases_of
from motifdeck_darshan.records import DIRECTIONS
from motifdeck_darshan.schedule import fill_job
from motifdeck_darshan.sizes import bytes_of, count_of
from motifdeck_darshan.visits import Size, visits_of
from motifdeck_darshan.waits import divide_into_rounds
from motifdeck_deck import Deck, Error, Job, Source
from motifdeck_native.importers import Timeline

# Beside DXT or a trace, every call that the log only counts is an event for `convert` to fold: this many take seconds.
_MOST_COUNTED_EVENTS = 10_000_000


@dataclass
class Prepared:
    """A finished deck, or events still to be folded into one."""

    deck: Deck | None
    source: Source | None
    notes: dict[str, str]
    warnings: list[str]

    @property
    def comment(self) -> str:
        return "\n".join(["From a Darshan log.", *(f"Note: {warning}." for warning in self.warnings)])


class Workload:
    def __init__(self, log: Log) -> None:
        self.log = log
        self.findings = Findings(
            partial_modules=sum(not name.startswith("DXT_") for name in log.partial),
            partial_dxt_modules=sum(name.startswith("DXT_") for name in log.partial),
            unreadable_modules=len(log.unreadable),
            damaged_format=int(log.version == "3.20"),
            process_logs=log.processes,
            job_ids=len(log.job_ids) * (len(log.job_ids) > 1),
        )
        self.files = files_of(log, self.findings)
        has_dxt = any(name.startswith("DXT_") for name in log.modules)
        traces = {id(file): dxt.complete_trace(log, file, self.findings) for file in self.files if has_dxt}
        self._traces = {key: accesses for key, accesses in traces.items() if accesses}

    @property
    def is_empty(self) -> bool:
        has_data = any(file.total(way) for file in self.files for way in DIRECTIONS)
        has_calls = any(record.opens or record.stats for file in self.files for record in file.records)
        return not (has_data or has_calls or collectives_of(self.log, 1, Findings()))

    def details(self) -> dict[str, Any]:
        layers = sorted({file.layer for file in self.files})
        return {
            "ranks": self.log.ranks,
            "complete": not self.findings["partial_modules"],
            "io": _totals(self.files),
            "darshan": {
                "format": self.log.version,
                "run_seconds": self.log.seconds,
                "modules": self.log.modules,
                "partial_modules": self.log.partial,
                "layers": {layer: _totals([file for file in self.files if file.layer == layer]) for layer in layers},
            },
        }

    def prepare(self, ranks: int | None = None, volume: float = 1, trace: Source | None = None) -> Prepared:
        """Keeps the first `ranks` ranks and a fraction of their bytes, or adds the I/O to an MPI-only `trace`."""
        log, findings = self.log, Findings(self.findings)
        size = Size(log.ranks, log.ranks if ranks is None else ranks, volume)
        if not 1 <= size.ranks <= log.ranks:
            raise Error(f"{log.path} is from {log.ranks} ranks; --ranks must be between 1 and that")
        if not 0 < volume <= 1:
            raise Error("--volume is a fraction: more than 0, and at most 1")
        findings["recorded_ranks"] = log.ranks * (size.ranks < log.ranks)
        findings["volume_ppm"] = max(1, round(volume * 1e6)) * (volume < 1)
        collectives = None if trace else collectives_of(log, volume, findings)
        traces = self._traces
        counted = _totals([file for file in self.files if id(file) not in traces])
        counted_calls = counted["reads"] + counted["writes"] + findings["assumed_collectives"] * log.ranks
        if trace and counted_calls > _MOST_COUNTED_EVENTS:
            raise Error(f"{log.path} counts too many calls ({counted_calls:,}) to weave into a trace; convert it alone")
        if size != Size(log.ranks, log.ranks) or counted_calls > _MOST_COUNTED_EVENTS:
            findings["unused_dxt_files"], findings["assumed_offset_files"], traces = len(traces), 0, {}
        numbers = Numbers(self.files, size.ranks)
        visits = visits_of(self.files, size, traces)
        counted_ids = {visit.file.id for visit in visits if visit.sweeps}
        also_traced = [file for file in self.files if id(file) in traces and file.id in counted_ids]
        stand_ins = [replace(visit, traced=True) for visit in visits_of(also_traced, size)]
        rounds_s = divide_into_rounds(visits + stand_ins)
        phases = phases_of(visits, size.ranks)
        if trace is None and not traces:
            job = Job("job1", ranks=size.ranks, notes=findings.notes())
            fill_job(job, log, phases, numbers, volume, collectives)
            prepared = Prepared(Deck([job]), None, job.notes, findings.sentences())
            job.comment = prepared.comment
            return prepared
        calls = Timeline(log.ranks)
        timeline.add_phases(calls, log, phases, numbers, rounds_s)
        for file in self.files:
            if id(file) in traces:
                timeline.add_traced(calls, file, numbers, traces[id(file)])
        if collectives:
            timeline.add_collectives(calls, log, collectives)
        source = calls.finish(timeline.ns(log.seconds), trace)
        return Prepared(None, source, findings.notes(), findings.sentences())


def _totals(files: list[File]) -> dict[str, int]:
    reads, writes = ([run for file in files for run in file.total(way)] for way in DIRECTIONS)
    return {
        "bytes_read": bytes_of(reads),
        "bytes_written": bytes_of(writes),
        "reads": count_of(reads),
        "writes": count_of(writes),
        "files": len({file.id for file in files}),
    }
