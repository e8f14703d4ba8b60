"""What a report shows of a prediction, or of an export that has run (templates/prediction.html.j2)."""

from pathlib import Path
from typing import Any

import pandas as pd

from motifdeck.formats.prediction import MANIFEST
from motifdeck.predict.links import level_shares, shares_table
from motifdeck.predict.outputs import Simulated
from motifdeck.predict.reading import read_prediction, simulations, table_of
from motifdeck.predict.table import SET, SETTINGS, format_cost, setting_text, setting_title
from motifdeck.reporting import network_charts
from motifdeck.units import format_count, format_seconds

MOST_ROWS = 200
MOST_DRAWN_SIMULATIONS = 12
MOST_LISTED_VALUES = 12
_PARTS = ("nodes", "switches", "switch_ports", "cables")
_RESULTS: dict[str, tuple[str, Any]] = {
    "ranks": ("Ranks", format_count),
    "seconds": ("Time", format_seconds),
    "mpi_seconds": ("In MPI", format_seconds),
    "congestion_impact": ("Impact", "{:.2f}".format),
    "busiest_link": ("Busiest link", "{:.0%}".format),
    "switches": ("Switches", format_count),
    "cables": ("Cables", format_count),
    "cost": ("Cost", format_cost),
}


def _machine(table: pd.DataFrame) -> dict[str, str]:
    """Every setting, with each value that it takes."""
    values: dict[str, list[str]] = {}
    for name in [*SETTINGS, *_PARTS, *(str(name) for name in table if str(name).startswith(SET))]:
        if name in table and table[name].notna().any():
            title = name.replace("_", " ") if name in _PARTS else setting_title(name)
            values[("--set " if name.startswith(SET) else "") + title] = [
                setting_text(name, v) for v in table[name].unique()
            ]
    for text in table["platform"].unique() if "platform" in table else ():
        for key, _, value in (entry.partition("=") for entry in text.split("|") if entry.strip()):
            values.setdefault(key.strip().replace("_", " "), []).append(value.strip())
    distinct = {title: list(dict.fromkeys(own)) for title, own in values.items()}
    return {
        title: "; ".join(own[:MOST_LISTED_VALUES]) + "; ..." * (len(own) > MOST_LISTED_VALUES)
        for title, own in distinct.items()
    }


def _links_view(simulated: Simulated, title: str) -> dict[str, Any]:
    shares = level_shares(simulated.links)
    return {"title": title, "charts": network_charts.link_charts(simulated.links), "shares": shares_table(shares)}


def prediction_view(path: Path) -> dict[str, Any]:
    runs = simulations(path) if path.is_dir() else []
    table = table_of(runs[0]) if (path / MANIFEST).is_file() else read_prediction(path)
    swept = network_charts.swept_settings(table)
    results = {name: how for name, how in _RESULTS.items() if name in table and table[name].notna().any()}
    records = table.to_dict("records")
    rows = [
        (
            [*(setting_text(name, row[name]) for name in swept), row["job"]],
            ["-" if pd.isna(row[name]) else show(row[name]) for name, (_, show) in results.items()],
        )
        for row in records[:MOST_ROWS]
    ]
    # Each configuration has a row for each job.
    firsts = records[:: max(1, len(records) // len(runs))] if runs else []
    titles = [", ".join(network_charts.described(swept, [row[name] for name in swept])) for row in firsts]
    with_links = [(run, title) for run, title in zip(runs, titles, strict=False) if level_shares(run.links)]
    early = [
        f"The congestor job{job} ended before the other jobs; raise --congestor-rounds."
        for r in runs
        for job in r.uncovered
    ]
    return {
        "name": path.resolve().stem,
        "machine": _machine(table),
        "warnings": early,
        "notes": list(dict.fromkeys(note for run in runs for note in run.manifest.notes)),
        "charts": [
            *(network_charts.sweep_curves(table, name) for name in swept),
            network_charts.time_against_cost(table),
        ],
        "text_titles": [*(setting_title(name).capitalize() for name in swept), "Job"],
        "number_titles": [title for title, _ in results.values()],
        "rows": rows,
        "more_rows": len(table) - len(rows),
        "links": [_links_view(*each) for each in with_links[:MOST_DRAWN_SIMULATIONS]],
        "more_links": max(len(with_links) - MOST_DRAWN_SIMULATIONS, 0),
    }
