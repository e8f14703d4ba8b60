"""`motifdeck.load`: any input as pandas tables (docs/reports.md)."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from motifdeck.formats import prediction
from motifdeck.places import Place, places
from motifdeck.predict.reading import read_prediction
from motifdeck.results import Results, is_results, read_results
from motifdeck.runs import Run, open_run
from motifdeck.summary import FileTotals, RankTotals
from motifdeck_deck import Error
from motifdeck_native.summary import event_columns, event_rows, operation_names

# About 1.4 GB.
MAX_EVENTS = 10_000_000


class Tables:
    """Each table is made when it is first used. One that the input does not have is empty."""

    def __init__(self, run: Run | None, results: pd.DataFrame, motifs: pd.DataFrame) -> None:
        self._run = run
        self.results = results
        """A replay's jobs, or a prediction's rows."""
        self.motifs = motifs
        """A replay's motifs."""

    @cached_property
    def events(self) -> pd.DataFrame:
        """Every call of every rank."""
        if self._run is not None and self._run.summary.calls > MAX_EVENTS:
            raise Error(
                f"{self._run.input.path} has more than {MAX_EVENTS:,} events; "
                "take a part with events_of(ranks, limit=...)"
            )
        return self.events_of(range(self._run.ranks if self._run else 0))

    def events_of(self, ranks: Iterable[int], limit: int = MAX_EVENTS) -> pd.DataFrame:
        """The first `limit` events of each of these ranks."""
        run = self._run
        sources = [(job.first_rank, job.source()) for job in run.jobs] if run else []
        if run and run.input.source:
            sources = [(0, run.input.source)]
        rows = bytearray()
        for rank in ranks:
            holders = [(first, source) for first, source in sources if 0 <= rank - first < source.ranks]
            if not holders:
                raise Error(f"there is no rank {rank}")
            first, source = holders[0]
            rows += event_rows(source, rank - first, first, limit)
        table = pd.DataFrame(np.frombuffer(rows, np.int64).reshape(-1, len(event_columns)), columns=event_columns)
        table["op"] = pd.Categorical.from_codes(table["op"].to_numpy(), pd.Index(operation_names))
        return table

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """The point-to-point traffic from each sender to each receiver."""
        numbers = np.asarray(self._run.summary.packed_pairs if self._run else []).reshape(-1, 4).round()
        fits = numbers.max(initial=0) < 2**63
        columns = ["sender", "receiver", "messages", "bytes"]
        return pd.DataFrame(numbers.astype(np.int64) if fits else numbers, columns=columns)

    @cached_property
    def io(self) -> pd.DataFrame:
        """Each file's totals, with its private name if the input has one."""
        table = pd.DataFrame(self._run.summary.files if self._run else [], columns=FileTotals._fields)
        source = self._run.input.source if self._run else None
        return table.assign(name=[source.file_name(file) if source else "" for file in table["file"]])

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """Each rank's totals and times."""
        return pd.DataFrame(self._run.summary.by_rank if self._run else [], columns=RankTotals._fields)

    @cached_property
    def sites(self) -> pd.DataFrame:
        """The totals and times of each call site or deck line."""
        return pd.DataFrame(places(self._run) if self._run else [], columns=Place._fields)

    @property
    def info(self) -> dict[str, object]:
        """The totals that `motifdeck info --json` prints."""
        return self._run.facts if self._run else {}


def _replay_tables(results: Results) -> Tables:
    whole = {key: getattr(results, key) for key in ("figure_of_merit", "deck_sha256", "mpi_library")}
    jobs = [
        {"job": job.name, "ranks": job.ranks, "congestor": job.congestor, "seconds": job.seconds}
        | job.times
        | {name.replace(".", "_"): total for name, total in job.totals.items()}
        | {"together": job.together, "alone": job.alone, "congestion_impact": job.congestion_impact}
        | whole
        for job in results.jobs
    ]
    motifs = [{"job": job.name} | asdict(motif) for job in results.jobs for motif in job.motifs]
    return Tables(None, pd.DataFrame(jobs), pd.DataFrame(motifs))


def load(
    path: str | PathLike[str], ranks: int | None = None, params: Mapping[str, object] | None = None, full: bool = False
) -> Tables:
    """Read a trace, log, deck, bundle, replay's results or prediction.

    `ranks`, `params` and `full` are a deck's `--ranks`, `--set` and `--full`. Bad input raises `motifdeck.Error`.
    """
    path = Path(path)
    if is_results(path):
        return _replay_tables(read_results(path))
    if prediction.recognises(path):
        return Tables(None, read_prediction(path), pd.DataFrame())
    run = open_run(path, ranks, {name: str(value) for name, value in (params or {}).items()})
    if full:
        run.work = None
    return Tables(run, pd.DataFrame(), pd.DataFrame())
