"""Reads what a replay (docs/results.md) or `predict` wrote. These files come from outside, so nothing is assumed."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from motifdeck_deck import Error, Trust

if TYPE_CHECKING:
    import pandas as pd

RESULTS_VERSION = 1
SWEPT_SETTINGS = (
    "topology",
    "shape",
    "taper",
    "bandwidth_bytes_per_s",
    "latency_ns",
    "ranks_per_node",
    "placement",
    "compute_speed",
)
TIME_KEYS = ("compute_seconds", "mpi_seconds", "io_seconds")
TOTAL_KEYS = {
    "p2p": ("messages", "bytes"),
    "collectives": ("calls", "bytes"),
    "one_sided": ("calls", "bytes"),
    "io": ("bytes_read", "bytes_written"),
}


@dataclass
class MotifResult:
    name: str
    line: int
    calls: float
    bytes: float
    compute_seconds: float
    """Like the other times, the mean over all of the job's ranks."""
    mpi_seconds: float
    io_seconds: float

    @property
    def seconds(self) -> float:
        return self.compute_seconds + self.mpi_seconds + self.io_seconds


@dataclass
class JobResult:
    name: str
    ranks: int
    congestor: bool
    placement: str
    seconds: float
    times: dict[str, float]
    totals: dict[str, float]
    """By names such as `p2p.bytes`."""
    together: list[float]
    alone: list[float]
    congestion_impact: float | None
    motifs: list[MotifResult]
    trust: Trust | None = None
    """What a fitted job says of itself at this size."""
    gpu: str = ""
    """The GPU whose memory the job used, in words; empty if none."""


@dataclass
class Results:
    path: Path
    figure_of_merit: float
    deck_sha256: str
    mpi_library: str
    ranks: int
    hosts: int
    warmup: int
    repeats: int
    overrides: list[str]
    writes_synced: bool | None
    reads_cached: bool | None
    verified: bool
    notes: list[str]
    jobs: list[JobResult]
    partial: bool = False
    """A time limit left out some of what was asked for; the notes say what."""
    whole_pass: bool = True
    """If not, times and totals cover only the start of the deck."""


def _start(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(256).lstrip()


def is_results(path: Path) -> bool:
    return _start(path).startswith("{")


def is_prediction(path: Path) -> bool:
    return _start(path).replace('"', "").lower().startswith(",".join(SWEPT_SETTINGS[:3]))


def _number(value: Any) -> float:
    if not isinstance(value, int | float) or not math.isfinite(value) or value < 0:
        raise ValueError(f"{value!r:.40} is not an amount")
    return value


def _motif(fields: dict[str, Any], job_ranks: int) -> MotifResult:
    share = _number(fields["ranks"]) / job_ranks
    times = (_number(fields[key]["mean"]) * share for key in TIME_KEYS)
    return MotifResult(
        str(fields["name"]), int(fields["line"]), _number(fields["calls"]), _number(fields["bytes"]), *times
    )


def _trust(fields: dict[str, Any]) -> Trust:
    error = fields["expected_error"]
    return Trust(
        checked=[int(_number(ranks)) for ranks in fields["checked"]],
        expected_error=math.inf if error is None else _number(error),
        axes_undecided=bool(fields["axes_undecided"]),
        assumed={str(word): str(sentence) for word, sentence in fields["assumed"].items()},
    )


def _job(fields: dict[str, Any]) -> JobResult:
    ranks, placement, impact = int(fields["ranks"]), fields["placement"], fields["congestion_impact"]
    fit, gpu = fields.get("fit"), fields.get("gpu")
    if ranks < 1:
        raise ValueError("a job has no ranks")
    return JobResult(
        name=str(fields["name"]),
        ranks=ranks,
        congestor=bool(fields["congestor"]),
        placement=f"nodes {placement['nodes']}, up to {placement['ranks_per_node']} ranks on a host",
        seconds=_number(fields["seconds"]),
        times={key: _number(fields[key]) for key in TIME_KEYS},
        totals={f"{part}.{key}": _number(fields[part][key]) for part, keys in TOTAL_KEYS.items() for key in keys},
        together=[_number(sample) for sample in fields["together"]["samples"]],
        alone=[_number(sample) for sample in fields["alone"]["samples"]] if fields["alone"] else [],
        congestion_impact=_number(impact["median"]) if impact else None,
        motifs=[_motif(motif, ranks) for motif in fields["motifs"]],
        trust=_trust(fit) if fit else None,
        gpu=f"{gpu['name']} ({gpu['driver']}), ranks per GPU: {gpu['ranks_per_gpu']}" if gpu else "",
    )


def _overrides(fields: dict[str, Any]) -> list[str]:
    scales = [
        f"{key} x {scale[key]}" + (f" in {scale['phase']}" if scale["phase"] else "")
        for scale in fields["scales"]
        for key in ("compute", "bytes", "iterations")
        if scale[key] != 1
    ]
    plugins = [f"plugin {name}" for name in fields["plugins"]]
    settings = [f"{name}={value}" for name, value in fields["set"].items()]
    hints = [f"hint {key}={value}" for key, value in fields.get("hints", {}).items()]
    switches = {"host memory": fields.get("host_memory"), "no deck hints": not fields.get("deck_hints", True)}
    return [*settings, *scales, *plugins, *hints, *(name for name, given in switches.items() if given)]


def read_results(path: Path) -> Results:
    remedy = "`motifdeck-replay --json FILE` writes one"
    try:
        fields = json.loads(path.read_bytes())
        if fields.get("format") != "motifdeck-results":
            raise Error(f"{path} is not a replay's results file; {remedy}")
        if fields["version"] > RESULTS_VERSION:
            raise Error(f"{path} comes from a newer motifdeck (results version {fields['version']}); upgrade this one")
        if not fields["jobs"]:
            raise ValueError("it has no jobs")
        partial = fields.get("partial")
        return Results(
            path=path,
            figure_of_merit=_number(fields["figure_of_merit"]["value"]),
            deck_sha256=str(fields["deck_sha256"]),
            mpi_library=str(fields["mpi_library"]),
            ranks=int(fields["ranks"]),
            hosts=int(fields["hosts"]),
            warmup=int(fields["warmup"]),
            repeats=int(fields["repeats"]),
            overrides=_overrides(fields["overrides"]),
            writes_synced=fields["writes_synced"],
            reads_cached=fields["reads_cached"],
            verified=bool(fields["verified"]),
            notes=[str(note) for note in fields["notes"]],
            jobs=[_job(job) for job in fields["jobs"]],
            partial=bool(partial),
            whole_pass=not partial or bool(partial["whole_pass"]),
        )
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        fault = f"the key {error} is missing" if isinstance(error, KeyError) else error
        raise Error(f"{path} is not a whole results file: {fault}; {remedy}") from None


def read_prediction(path: Path) -> pd.DataFrame:
    import pandas as pd

    texts = ("topology", "shape", "placement", "job")
    numbers = [name for name in (*SWEPT_SETTINGS, "seconds", "congestion_impact") if name not in texts]
    try:
        table = pd.read_csv(path, dtype=dict.fromkeys(texts, str), keep_default_na=False, na_values=[""])
        table[numbers] = table[numbers].astype(float)
        if table.empty or table[["job", "seconds"]].isna().any(axis=None):
            raise ValueError("a job or its time is missing")
        table[list(texts)] = table[list(texts)].fillna("")
    except (ValueError, KeyError) as error:
        raise Error(f"{path} is not a whole prediction: {error}; `motifdeck predict --csv FILE` writes one") from None
    return table
