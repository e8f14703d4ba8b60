"""Reading results back. outputs/ has what each real simulator wrote for decks/incast.deck on the fat tree 2,1:4, with
the logs cut down to their results. SST ran on two processes."""

import re
import shutil
from pathlib import Path

import pytest

from export.export_support import AWKWARD, exported
from motifdeck import Error
from motifdeck.formats import open_input
from motifdeck.predict.links import level_shares
from motifdeck.predict.outputs import read_folder
from motifdeck.predict.reading import read_prediction
from motifdeck.predict.sweep import rows_of
from motifdeck.predict.table import Prediction
from motifdeck.reporting.network_charts import links_figure
from motifdeck.reporting.page import report_page

OUTPUTS = Path(__file__).parent / "outputs"


@pytest.mark.parametrize("target", ["ember", "tracer", "codes", "simgrid"])
def test_each_jobs_time_is_read(target):
    """Five megabytes enter one node at 12.5 GB/s, beside a job that computes."""
    assert read_folder(OUTPUTS / target).seconds == pytest.approx({0: 400e-6, 1: 100e-6}, rel=0.06)


@pytest.mark.parametrize("target", ["ember", "tracer", "codes"])
def test_link_loads_are_read(target):
    loads = {each.name: each.most_load for each in level_shares(read_folder(OUTPUTS / target).links)}
    assert loads == pytest.approx({"leaves down": 1, "leaves up": 0.4, "level 1 down": 0.8}, rel=0.06)


def test_an_incast_has_stalled_ports_in_the_ternary_plot():
    links = read_folder(OUTPUTS / "ember").links
    assert all(1 - link.stalled - link.idle == pytest.approx(link.load, abs=0.03) for link in links)
    marks = [point for drawn in links_figure(links).axes[0].collections for point in drawn.get_offsets()]
    assert max(1 - x - y / 3**0.5 for x, y in marks) == pytest.approx(0.51, abs=0.01)


def test_a_folders_page_states_its_whole_platform():
    page, private = report_page([OUTPUTS / "ember"])
    text = re.sub("<[^>]*>", "", page)
    for words in ("shape 2,1:4", "total ranks 8", "routing static", "eager limit 16 KiB", "Most stalled", "leaves up"):
        assert words in text
    assert not private


def test_folders_without_whole_results(tmp_path):
    with pytest.raises(Error, match="no results yet"):
        report_page([exported(tmp_path, AWKWARD, "simgrid")[0]])
    folder = shutil.copytree(OUTPUTS / "ember", tmp_path / "run")
    (folder / "ends-1-0.txt").unlink()
    with pytest.raises(Error, match="run: deadlock in SST: ranks of job"):
        report_page([folder])
    (folder / "ports_1.csv").write_text((folder / "ports_1.csv").read_text()[:400].rpartition("Accum")[0])
    with pytest.raises(Error, match="cut short"):
        report_page([folder])
    (folder / "export.json").write_text("[]")
    with pytest.raises(Error, match="not as `motifdeck export` wrote it"):
        report_page([folder])


@pytest.fixture
def csv_text():
    first, second = (rows_of(read_folder(OUTPUTS / name), {}, {}, {"n": "1"}) for name in ("ember", "tracer"))
    for row in second:
        row.configuration = row.configuration._replace(cost=2.5)
    return Prediction(first + second, []).csv()


def saved(tmp_path, text):
    (tmp_path / "saved.csv").write_text(text, newline="")
    return tmp_path / "saved.csv"


def test_a_csv_that_a_spreadsheet_saved_again_reads_the_same(tmp_path, csv_text):
    table = read_prediction(saved(tmp_path, csv_text))
    title, _, rest = csv_text.partition("\n")
    for text in (
        csv_text.replace(",", ";"),
        f"\ufeff{title.upper()}\n\n{rest}".replace("\n", "\r\n"),
        table.to_csv(sep=";", decimal=",", index=False),
        table[table.columns[::-1]].assign(mine="x").to_csv(sep="\t", index=False),
    ):
        assert read_prediction(saved(tmp_path, text))[table.columns].equals(table)
        with pytest.raises(Error, match="is a prediction"):
            open_input(saved(tmp_path, text))
    page = report_page([saved(tmp_path, table.drop(columns="topology").to_csv(index=False))])[0]
    assert "Time against cost: job0" in page


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [(",seconds,", ",time,", "no column 'seconds'"), ("12500000000", "12.500.000.000", "line 2 has .* for bandwidth")],
)
def test_a_csv_that_cannot_be_read_is_not_taken_for_a_deck(tmp_path, csv_text, old, new, message):
    with pytest.raises(Error, match=f"not a whole prediction: .*{message}"):
        report_page([saved(tmp_path, csv_text.replace(old, new))])
