"""`report`: what the page holds, and how a real browser reads it."""

import os
import re
import shutil
from html.parser import HTMLParser

import pytest

import motifdeck
from motifdeck.reporting.page import report_page
from motifdeck.reporting.run_charts import binned_matrix
from motifdeck.reporting.scaling import scaling_of
from summary.summary_support import FITTED, RING, altered, saved
from support import motifdeck as command
from support import refused, run

HOSTILE = "<img src=x onerror=document.title=1></svg></td><script>document.title=2</script>"
FORMULA = "=$\\frac{$<b>"
PREDICTION = (
    "topology,shape,taper,bandwidth_bytes_per_s,latency_ns,ranks_per_node,placement,compute_speed,"
    "nodes,switches,cables,job,ranks,seconds,mpi_seconds,seconds_alone,congestion_impact\n"
) + "".join(
    f'fattree,"4,4:{int(4 * taper)}",{taper},1e10,500,1,{placement},1,16,8,32,{job},8,{2 - taper},0.5,1,{2 - taper}\n'
    for taper in (1, 0.5, 0.25)
    for placement in ("linear", "random")
    for job in ("halo", FORMULA)
)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text += data


def in_chromium(page):
    """The document, and the messages, that Chromium has after loading a file."""
    flags = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
        --disable-component-update --disable-sync --enable-logging=stderr""".split()  # noqa: SIM905
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    done = run("chromium", *flags, f"--user-data-dir={page.parent / 'profile'}", "--dump-dom", page.as_uri())
    return done.stdout, done.stderr


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_chromium_loads_a_full_report_and_names_stay_text(tmp_path, replayed):
    def rename(fields):
        fields.update(mpi_library=HOSTILE, notes=[HOSTILE], deck_sha256=HOSTILE)
        fields["overrides"]["set"][HOSTILE] = HOSTILE
        fields["jobs"][0]["name"] = FORMULA
        fields["jobs"][1]["name"] = fields["jobs"][0]["motifs"][0]["name"] = HOSTILE

    deck, results = replayed
    longer = saved(tmp_path, deck.read_text().replace("steps=50", "steps=60"))
    inputs = [deck, longer, results, altered(results, "<i>b.json", rename), saved(tmp_path, PREDICTION, "sweep.csv")]
    command("report", *inputs, "-o", tmp_path / "report.html")
    document, messages = in_chromium(tmp_path / "report.html")
    assert "CONSOLE" not in messages
    page = Page(document)
    assert "<title>motifdeck report</title>" in document
    assert not {"script", "img", "i", "link", "iframe"} & set(page.tags)
    assert page.links and all(link.startswith(("#", "data:")) for link in page.links)
    assert HOSTILE in page.text and "<i>b" in page.text
    assert FORMULA in Page("".join(re.findall("<svg.*?</svg>", document, re.DOTALL))).text
    for words in ("A and B differ", "B less A", "Message sizes", "Time by rank", "Time by motif", "I/O over time"):
        assert words in page.text
    for words in ("[LOOP] steps", "Alone against together", "(another deck)", "Prediction: sweep", "Congestion impact"):
        assert words in page.text
    assert "Private" not in page.text


def test_many_ranks_are_binned_and_the_page_stays_small(tmp_path):
    deck = saved(tmp_path, RING.replace("steps=50", "steps=2"))
    cells = binned_matrix(motifdeck.open_run(deck, 4096).summary, 4096, 2)
    assert cells.shape == (128, 128)
    assert (cells[5, 5], cells[5, 6], cells[127, 0], cells.sum()) == (62, 2, 2, 8192)
    html, private = report_page([deck], 4096)
    assert "32 senders" in html and len(html) < 300_000 and not private


def test_a_fitted_deck_is_drawn_against_scale(tmp_path):
    deck = saved(tmp_path, FITTED.replace("steps=500", "steps=5"))
    scaling = scaling_of(motifdeck.open_run(deck, 36).jobs[0])
    assert scaling.ranks == [4, 9, 16, 25, 36, 64, 121, 169, 256]
    assert scaling.errors[-1] == pytest.approx(0.08)
    messages, _, _, compute = scaling.totals
    assert messages.values == pytest.approx([5 * 4 * (1 - ranks**-0.5) for ranks in scaling.ranks])
    assert (messages.runs, compute.runs[4]) == ({4: 1000, 9: 12000 / 9, 16: 1500}, pytest.approx(0.26))
    assert {curve.formulas: curve.values[-1] for curve in scaling.lines} == pytest.approx(
        {"gap=2ms/ranks": 5 * 0.002 / 256, "bytes=8*px": 128, "iterations=turns": 80}, rel=0.001
    )
    text = Page(report_page([deck], 36)[0]).text
    assert "Against scale" in text and "off by 5.2%" in text and "allreduce, mean size" in text


def test_results_that_were_cut_short_are_marked_and_not_ranked(replayed):
    def cut(fields):
        fields.update(partial={"whole_pass": False})
        fields["figure_of_merit"]["value"] /= 100
        fields["jobs"][0]["fit"] = {"checked": [8], "expected_error": 0.25, "axes_undecided": True, "assumed": {}}
        fields["jobs"][0]["gpu"] = {"name": "Card", "driver": "CUDA", "ranks_per_gpu": 2}

    deck, results = replayed
    short = altered(results, "short.json", cut)
    text = Page(report_page([results, short])[0]).text
    assert "(cut short)" in text and "100.00" not in text
    assert "off by 25.0%" in text and "which axis" in text and "Card (CUDA)" in text
    assert "time limit" in command("compare", deck, short, status=1).stdout


def test_a_deck_that_does_nothing_still_gives_a_page(tmp_path):
    assert "Structure of the deck" in report_page([saved(tmp_path, "[JOB_NAME] idle\n[RANKS] 1")])[0]


def test_bad_input_leaves_no_page(tmp_path):
    deck = saved(tmp_path, RING)
    assert "at most two" in refused("report", deck, deck, deck, "-o", tmp_path / "report.html")
    assert list(tmp_path.iterdir()) == [deck]
    with pytest.raises(motifdeck.Error, match="not a whole prediction"):
        report_page([saved(tmp_path, PREDICTION[:-30], "cut.csv")])
