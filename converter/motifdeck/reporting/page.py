"""Puts the report together. Every text passes through the template's escaping."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from motifdeck import __version__
from motifdeck.comparison import compare, deck_sha256, open_sides
from motifdeck.formats import prediction
from motifdeck.info_text import trust_lines
from motifdeck.places import places
from motifdeck.reporting import result_charts, run_charts
from motifdeck.reporting.scaling import scaling_of
from motifdeck.reporting.scaling_charts import against_scale
from motifdeck.results import Results
from motifdeck.runs import Run
from motifdeck.units import format_bytes, format_count, format_seconds
from motifdeck_deck import Deck, Error, Progress

MOST_ROWS = 15
MOST_DECK_LINES = 150
KIND_TITLES = {"otf2": "OTF2 log", "dumpi": "DUMPI log", "darshan": "Darshan log"}


def _title(run: Run) -> str:
    return KIND_TITLES.get(run.input.kind, run.input.kind.capitalize())


def _structure(run: Run) -> dict[str, Any] | None:
    """The deck without its comments and its tables' values."""
    if run.input.deck is None:
        return None
    lines = Deck([replace(job.model, tables={}) for job in run.jobs]).text().splitlines()[1:]
    return {
        "lines": lines[:MOST_DECK_LINES],
        "more": max(len(lines) - MOST_DECK_LINES, 0),
        "tables": sum(len(job.model.tables) for job in run.jobs),
    }


def _fit_views(run: Run) -> Iterator[dict[str, Any]]:
    for job, facts in zip(run.jobs, run.facts.get("jobs", []), strict=True):
        if scaling := scaling_of(job, run.progress):
            drawn = [curve for curve in scaling.lines if curve.panel == curve.title]
            yield {
                "job": job.model.name if len(run.jobs) > 1 else "",
                "trust": trust_lines(facts["fit"], job.ranks),
                "totals": against_scale(scaling, scaling.totals, job.ranks, legend=True),
                "lines": against_scale(scaling, drawn, job.ranks, legend=False),
                "formulas": scaling.lines,
            }


def _run_view(run: Run) -> dict[str, Any]:
    source = run.input.source
    touched = sorted(run.summary.files, key=lambda file: -file.bytes_read - file.bytes_written)
    return {
        "title": _title(run),
        # Even a deck's file name may be that of the program.
        "name": "" if run.is_deck else run.input.path.resolve().name,
        "timed": run.timed,
        "facts": run.facts,
        "places": places(run),
        "files": [(source.file_name(file.file) if source else "", file) for file in touched[:MOST_ROWS]],
        "file_count": len(touched),
        "structure": _structure(run),
        "fits": list(_fit_views(run)),
    }


def _runs_view(runs: list[Run]) -> dict[str, Any]:
    titles = [f"{letter}: {_title(run)}" for letter, run in zip("AB", runs, strict=False)]
    named = dict(zip(titles if len(runs) > 1 else map(_title, runs), runs, strict=True))
    summaries = {title: run.summary for title, run in named.items()}
    histograms = {
        counted: run_charts.size_histograms({title: getattr(s, key) for title, s in summaries.items()}, counted)
        for counted, key in (("messages", "message_sizes"), ("reads", "read_sizes"), ("writes", "write_sizes"))
    }
    return {
        "runs": {title: _run_view(run) for title, run in named.items()},
        "comparison": compare(runs[0], runs[1]) if len(runs) == 2 else None,
        "ranks_per_bin": run_charts.ranks_per_bin(max((run.ranks for run in runs), default=1)),
        "matrix": run_charts.message_matrix(summaries),
        "sizes": histograms,
        "time_by_rank": run_charts.time_by_rank(summaries),
        "io_over_time": run_charts.io_over_time(summaries),
    }


def _results_view(replays: list[Results], runs: list[Run]) -> list[dict[str, Any]]:
    checksums = {deck_sha256(run) for run in runs} - {None}
    # Vendors often all send a file called results.json.
    unique = len({results.path.stem for results in replays}) == len(replays)
    return [
        {
            "name": results.path.stem if unique else str(results.path),
            "results": results,
            "other_deck": results.deck_sha256 not in (checksums or {replays[0].deck_sha256}),
            "boxes": result_charts.alone_and_together(results),
        }
        for results in replays
    ]


def _prediction_view(path: Path) -> dict[str, Any]:
    # It needs pandas, which takes longer to import than a deck's whole report.
    from motifdeck.reporting.prediction_page import prediction_view

    return prediction_view(path)


def report_page(
    paths: Sequence[Path],
    ranks: int | None = None,
    params: Mapping[str, str] | None = None,
    full: bool = False,
    progress: Progress | None = None,
) -> tuple[str, bool]:
    """The page, and whether it is private."""
    predictions = [path for path in paths if prediction.recognises(path)]
    sides = open_sides([path for path in paths if path not in predictions], ranks, params or {}, full, progress)
    runs = [side for side in sides if isinstance(side, Run)]
    if len(runs) > 2:
        raise Error(f"a report shows at most two traces, logs or decks, not {len(runs)}; make one for each pair")
    private = not all(run.is_deck for run in runs)
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"bytes": format_bytes, "count": format_count, "seconds": format_seconds}
    environment.filters["trust_lines"] = lambda trust, ranks: trust_lines(asdict(trust), ranks)
    templates = files("motifdeck.reporting") / "templates"
    section = environment.from_string((templates / "prediction.html.j2").read_text("utf-8"))
    page = environment.from_string((templates / "report.html.j2").read_text("utf-8")).render(
        _runs_view(runs),
        style=(templates / "report.css").read_text("utf-8"),
        version=__version__,
        private=private,
        most_rows=MOST_ROWS,
        replays=_results_view([side for side in sides if isinstance(side, Results)], runs),
        predictions=[Markup(section.render(view=_prediction_view(path))) for path in predictions],
    )
    return page, private
