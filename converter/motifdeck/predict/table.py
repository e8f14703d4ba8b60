"""Predictions as rows: on the terminal, and in CSV (docs/predicting.md)."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from motifdeck.export.text import csv_field
from motifdeck.network.layout import Layout
from motifdeck.predict.links import LevelShares, shares_table
from motifdeck.units import aligned, format_decimal_bytes, format_seconds, printable

SET = "set."
"""Leads the name of a column that holds a --set value."""
# The settings that a sweep may vary, and what people call each.
SETTINGS = {
    "simulator": "simulator",
    "topology": "topology",
    "shape": "shape",
    "taper": "taper",
    "radix": "radix",
    "routing": "routing",
    "bandwidth_bytes_per_s": "bandwidth",
    "injection_bytes_per_s": "injection",
    "storage_bytes_per_s": "storage",
    "latency_ns": "latency",
    "total_ranks": "total ranks",
    "ranks_per_node": "ranks/node",
    "placement": "placement",
    "compute_speed": "compute speed",
}
# The platform's keys that those columns hold.
_IN_COLUMNS = {*SETTINGS, "bandwidth", "injection_bandwidth", "storage_bandwidth", "latency"}


class Configuration(NamedTuple):
    topology: str
    shape: str
    taper: float
    bandwidth_bytes_per_s: float
    latency_ns: float
    ranks_per_node: int
    placement: str
    compute_speed: float
    nodes: int
    switches: int
    cables: int
    simulator: str
    routing: str
    injection_bytes_per_s: float | None
    storage_bytes_per_s: float | None
    radix: int | None
    total_ranks: int
    switch_ports: int
    cost: float
    platform: str
    """Its other keys, as KEY = VALUE, with | between them."""


def configuration(layout: Layout, simulator: str) -> Configuration:
    platform, network = layout.platform, layout.network
    rest = replace(platform, buffer_size=platform.buffer_bytes).described()
    return Configuration(
        topology=network.name,
        shape=network.shape,
        taper=network.taper,
        bandwidth_bytes_per_s=platform.bandwidth,
        latency_ns=platform.latency,
        ranks_per_node=layout.ranks_per_node,
        placement=layout.placement,
        compute_speed=platform.compute_speed,
        nodes=network.nodes,
        switches=layout.switches,
        cables=network.cables,
        simulator=simulator,
        routing=platform.routing,
        injection_bytes_per_s=platform.injection_bandwidth or None,
        storage_bytes_per_s=platform.storage_bandwidth or None,
        radix=platform.radix or None,
        total_ranks=sum(allocation.ranks for allocation in layout.allocations),
        switch_ports=layout.switch_ports,
        cost=layout.cost,
        platform=" | ".join(f"{key} = {text}" for key, text in rest.items() if key not in _IN_COLUMNS),
    )


class JobTimes(NamedTuple):
    job: str
    ranks: int
    seconds: float
    mpi_seconds: float | None
    seconds_alone: float | None
    congestion_impact: float | None


# The first release's columns keep their places.
_FIRST = Configuration._fields.index("simulator")
COLUMNS = (*Configuration._fields[:_FIRST], *JobTimes._fields, "busiest_link", *Configuration._fields[_FIRST:])


@dataclass
class Row:
    """One job in one configuration. It has the fields of both as its own."""

    configuration: Configuration
    params: dict[str, str]
    times: JobTimes
    congests: bool
    busiest_link: float | None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.times if name in JobTimes._fields else self.configuration, name)

    def cells(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in COLUMNS} | {SET + k: v for k, v in self.params.items()}


def setting_title(column: str) -> str:
    return SETTINGS.get(column, column.removeprefix(SET))


def setting_text(column: str, value: Any) -> str:
    if value is None or value != value:
        return "-"
    if isinstance(value, str):
        return printable(value)
    if column.endswith("_bytes_per_s"):
        return f"{format_decimal_bytes(value)}/s"
    return format_seconds(value / 1e9) if column == "latency_ns" else f"{value:.3g}" if value % 1 else f"{value:,.0f}"


def format_cost(cost: float) -> str:
    return f"{cost:,.0f}" if cost >= 1000 else f"{cost:.4g}"


@dataclass
class Prediction:
    rows: list[Row]
    notes: list[str]
    shares: list[LevelShares] = field(default_factory=list)
    """Of the ports, if there is one configuration and the simulator gives them."""

    def csv(self) -> str:
        def cell(value: object) -> str:
            return "" if value is None else f"{value:.12g}" if isinstance(value, float) else csv_field(str(value))

        cells = [row.cells() for row in self.rows]
        return "".join(",".join(map(cell, line)) + "\n" for line in [[*cells[0]], *([*c.values()] for c in cells)])

    def table(self) -> str:
        """Settings that every row shares go above it."""
        settings = [
            {"network": f"{row.topology} {row.shape}"}
            | {
                column: setting_text(column, value)
                for column, value in ({name: getattr(row, name) for name in SETTINGS} | row.cells()).items()
                if column.startswith(SET) or (column in SETTINGS and column not in ("topology", "shape"))
            }
            for row in self.rows
        ]
        swept = [key for key in settings[0] if len({each[key] for each in settings}) > 1]
        titles = ["job", "ranks", "time", "in MPI", "congestion impact", "busiest link", "cost", "switches", "cables"]
        lines = [[*map(setting_title, swept), *titles]]
        for row, own in zip(self.rows, settings, strict=True):
            in_mpi = "-" if row.mpi_seconds is None else format_seconds(row.mpi_seconds)
            impact = "congestor" if row.congests else f"{row.congestion_impact:.2f}"
            load = "-" if row.busiest_link is None else f"{row.busiest_link:.0%}"
            results = [printable(row.job), str(row.ranks), format_seconds(row.seconds), in_mpi, impact, load]
            parts = [format_cost(row.cost), f"{row.switches:,}", f"{row.cables:,}"]
            lines.append([*(own[key] for key in swept), *results, *parts])
        shared = [
            f"{setting_title(key)} {text}" for key, text in settings[0].items() if key not in swept and text != "-"
        ]
        ports = [aligned(shares_table(self.shares))] if self.shares else []
        return "\n\n".join(["; ".join(shared), aligned(lines), *ports])
