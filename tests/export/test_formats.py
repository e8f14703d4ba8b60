"""The exports, as our own importers and OTF2's tools read them."""

import getpass
import socket
import struct
from collections import Counter

import pytest

from export.export_support import AWKWARD, JOBS, deck_file, exported, flow_rows, messages
from motifdeck import Error
from motifdeck.formats import open_input
from motifdeck_deck import ParsedDeck
from support import motifdeck, refused, run

NETWORK_TARGETS = ("codes", "ember", "flows", "goal", "otf2", "ppt", "simgrid", "tracer")
HALO = """[RANKS] 12
[LOOP] 3
  [MOTIF] halo2d grid=4,3 periodic=yes bytes=30000+rank,700 gap=250us
  [MOTIF] allreduce bytes=64 grid=4,3 along=0
  [MOTIF] bcast bytes=100 root=5
[END]
"""


def pair_totals(counted):
    totals = Counter()
    for (sender, receiver, size), times in counted.items():
        totals[sender, receiver, "messages"] += times
        totals[sender, receiver, "bytes"] += times * size
    return +totals


def flow_totals(rows):
    return +Counter(
        {(int(r["source"]), int(r["destination"]), k): int(r[k]) for r in rows for k in ("messages", "bytes")}
    )


def compute_ns(source):
    return [sum(event.get("gap_ns", 0) for event in source.events(rank)) for rank in range(source.ranks)]


@pytest.mark.parametrize("target", ["otf2", "tracer"])
@pytest.mark.parametrize("deck", [AWKWARD, JOBS])
def test_otf2_print_accepts_every_archive(tmp_path, target, deck):
    anchors = list(exported(tmp_path, deck, target)[0].rglob("traces.otf2"))
    assert len(anchors) == (3 if deck == JOBS else 1)
    for anchor in anchors:
        printed = run("otf2-print", "--warnings-as-errors", "-A", anchor)
        assert not printed.stderr
        assert "MPI_Finalize" in printed.stdout
        assert "INVALID" not in printed.stdout


def test_otf2_reads_back_to_the_deck(tmp_path):
    def collectives(source):
        events = (e for rank in range(12) for e in source.events(rank) if e["op"] in ("allreduce", "bcast"))
        return [(e["op"], e["bytes"], e.get("root"), "comm" in e) for e in events]

    deck = ParsedDeck(HALO).expand(12)
    back = open_input(next(exported(tmp_path, HALO, "otf2")[0].rglob("traces.otf2"))).source
    assert messages(back) == messages(back, "recv") == messages(deck)
    assert collectives(back) == collectives(deck)
    assert compute_ns(back) == compute_ns(deck)


@pytest.mark.parametrize("target", ["codes", "tracer"])
def test_traces_read_back_to_the_flows(tmp_path, target):
    back = open_input(exported(tmp_path, AWKWARD, target)[0] / "job0").source
    assert messages(back) == messages(back, "recv")
    flows = [row for row in flow_rows(tmp_path, AWKWARD) if target == "codes" or row["source"] != row["destination"]]
    assert pair_totals(messages(back)) == flow_totals(flows)
    # TraceR takes no message to the sender itself, so two of 50 bytes become their time in a node's memory.
    assert compute_ns(back) == [3_220_000 + (610 if target == "tracer" else 0)] * 6


def test_dumpi_holds_the_decks_own_messages(tmp_path):
    back = open_input(exported(tmp_path, HALO, "codes")[0] / "job0").source
    collective = messages(back) - (own := messages(ParsedDeck(HALO).expand(12)))
    assert not own - messages(back)
    assert Counter(size for _, _, size in collective.elements()) == {64: 3 * 12 * 2, 100: 3 * 11}


def test_a_viewer_never_sees_a_message_arrive_before_it_is_sent(tmp_path):
    deck = "[RANKS] 2\n[OP] send to=1 bytes=12500 gap=1ms on=0\n[OP] recv from=0 bytes=12500 on=1"
    lines = run(exported(tmp_path, deck, "otf2")[0] / "run.sh").stdout.splitlines()
    times = {words[0]: int(words[2]) for words in map(str.split, lines) if words and words[0].startswith("MPI_")}
    assert times == {"MPI_SEND": 1_000_000, "MPI_RECV": 1_000_000 + 2 * 500 + 1000}


def test_a_viewer_gets_a_deck_whose_root_leaves_a_broadcast_early(tmp_path):
    deck = "[RANKS] 2\n[OP] recv from=0 on=1\n[OP] bcast\n[OP] send to=1 gap=1ms on=0"
    lines = run(exported(tmp_path, deck, "otf2")[0] / "run.sh").stdout.splitlines()
    times = {words[0]: int(words[2]) for words in map(str.split, lines) if words and words[0].startswith("MPI_")}
    assert times["MPI_RECV"] == times["MPI_SEND"] + 2 * 500


def test_the_sources_for_sst_compile_as_their_makefile_groups_them(tmp_path):
    """Only the two files that include SST's own headers are left out."""
    motif = exported(tmp_path, HALO, "ember")[0] / "motif"
    folders = {source.parent.relative_to(motif) for source in motif.glob("*/**/*.cpp")}
    (header := tmp_path / "ember/mpi/embermpigen.h").parent.mkdir(parents=True)
    header.touch()
    settings = [f"EMBER={tmp_path}/ember", "COMPILE=c++ -std=c++17 -I.", "CXXFLAGS=-fsyntax-only"]
    run("make", *settings, *(f"build/{folder}.o" for folder in folders), cwd=motif, timeout=300)
    assert len(folders) >= 7


def test_flows_between_ranks_and_nodes(tmp_path):
    deck = "[JOB_NAME] ring\n[RANKS] 4\n[OP] sendrecv to=(rank+1)%4 from=(rank-1)%4 bytes=100*(src+1) iterations=2\n"
    rows = flow_rows(tmp_path, deck + "[OP] bcast bytes=5", platform={"elephant": 600})
    assert [",".join(row.values()) for row in rows] == [
        "ring,0,1,3,205,1,5,0",
        "ring,0,2,1,5,1,5,0",
        "ring,1,2,2,400,0,0,0",
        "ring,2,3,3,605,1,5,1",
        "ring,3,0,2,800,0,0,1",
    ]
    rows = flow_rows(tmp_path, deck, options={"by": "nodes"}, platform={"ranks_per_node": 2})
    assert {(row["source"], row["destination"]): row["bytes"] for row in rows} == {
        ("0", "0"): "200",
        ("0", "1"): "400",
        ("1", "1"): "600",
        ("1", "0"): "800",
    }


def test_jobs_keep_their_places(tmp_path):
    slots = [[12, 13, 8, 9, 0, 1, 2, 3], [16, 18, 20, 22], [4, 6, 40]]
    platform = {"topology": "dragonfly"}
    codes, _ = exported(tmp_path, JOBS, "codes", platform, {"scheduler": "round-robin"})
    assert [[*map(int, line.split())] for line in (codes / "allocation.conf").read_text().splitlines()] == slots
    assert (codes / "workloads.conf").read_text().splitlines()[1] == "4 job1/rank- 0 0"
    assert 'modelnet_scheduler="round-robin";' in (codes / "net.conf").read_text()
    tracer, _ = exported(tmp_path, JOBS, "tracer", platform)
    assert struct.unpack("3i", (tracer / "job2.map").read_bytes()) == (4, 6, 40)
    assert list(struct.iter_unpack("3i", (tracer / "global.map").read_bytes()))[8] == (16, 0, 1)
    simgrid, _ = exported(tmp_path, JOBS, "simgrid")
    assert (simgrid / "hosts").read_text().split()[:3] == ["node6", "node6", "node4"]


def test_a_congestor_runs_the_rounds_asked_for(tmp_path):
    rows = flow_rows(tmp_path, JOBS, options={"congestor_rounds": 4})
    assert {row["messages"] for row in rows if row["job"] == "transpose"} == {"12"}


def test_a_congestor_gets_the_rounds_that_cover_the_others(tmp_path):
    deck = "[JOB_NAME] a\n[RANKS] 1\n[MOTIF] compute time=10ms\n"
    deck += "[JOB_NAME] b\n[RANKS] 2\n[CONGESTOR]\n[MOTIF] barrier gap=998us"
    assert (
        "job1 is a congestor, which cannot wait for the others here: it runs 30 times"
        in exported(tmp_path, deck, "goal")[1]
    )


def test_storage_nodes_are_ends_of_flows(tmp_path):
    deck = "[RANKS] 2\n[MOTIF] write bytes=4MiB transfer=2MiB"
    rows = flow_rows(tmp_path, deck, options={"by": "nodes"}, platform={"storage_nodes": "0,7"})
    assert {(row["source"], row["destination"], row["bytes"]) for row in rows} == {
        (rank, server, str(2**21)) for rank in "12" for server in "07"
    }


@pytest.mark.parametrize(
    ("target", "platform", "message"),
    [
        ("tracer", {"routing": "multipath"}, "one port for a destination"),
        ("codes", {"shape": "2,2:4,1:2", "routing": "adaptive"}, "cannot taper"),
        ("codes", {"shape": "2,2:2,2:2,2:2"}, "at most three levels"),
        ("tracer", {"shape": "32,32:32,32:64"}, "of route tables"),
        ("tracer", {"injection_bandwidth": "50GB/s"}, "no faster than the rest"),
        ("ember", {"topology": "torus", "routing": "adaptive"}, "SST has no adaptive routing"),
        ("simgrid", {"topology": "dragonfly", "routing": "adaptive"}, "SimGrid has no adaptive routing"),
        ("goal", {"routing": "greedy"}, "LogGOPSim has no greedy routing"),
        ("ppt", {"topology": "hyperx"}, "PPT has no HyperX"),
    ],
)
def test_what_a_simulator_cannot_take_is_refused(tmp_path, target, platform, message):
    with pytest.raises(Error, match=message):
        exported(tmp_path, AWKWARD, target, platform)


def test_costs_that_cannot_be_set_are_stated(tmp_path):
    platform = {"duplex": 1, "storage_nodes": "last 1", "storage_bandwidth": "1GB/s"}
    notes = exported(tmp_path, AWKWARD, "codes", platform)[1]
    for words in ("CODES adds 3 us", "duplex is left out", "storage bandwidth is left out"):
        assert words in notes


@pytest.mark.parametrize("target", NETWORK_TARGETS)
def test_losses_are_reported_and_nothing_private_is_written(tmp_path, target):
    deck = tmp_path / "secretpath.deck"
    deck.write_text(
        "# secretcomment\n[JOB_NAME] secretjob\n" + AWKWARD.read_text().replace("barrier", "barrier name=secret")
    )
    folder, notes = exported(tmp_path, deck, target)
    assert "I/O is not simulated: 18 calls, with 0 B read and 6 MiB written" in notes
    written = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file()).replace(b"\nsecretjob,", b"")
    private = [word for word in (socket.gethostname(), getpass.getuser()) if len(word) > 4]
    for word in ("secret", str(tmp_path), *private):
        assert word.encode() not in written


def test_a_name_stays_text_in_csv():
    from motifdeck.export.text import csv_field

    assert [*map(csv_field, ["plain", "=1+1", "-a,b", 'say "x"'])] == ["plain", "'=1+1", '"\'-a,b"', '"say ""x"""']


def test_a_huge_export_states_its_size_first(tmp_path):
    class Stated(Exception):
        pass

    def stop(text):
        raise Stated(text)

    deck = "[PARAMS] n=1e6\n[LOOP] n\n[OP] sendrecv to=1-rank from=1-rank bytes=8\n[END]"
    with pytest.raises(Stated, match=r"about 6,000,000 events \(\d+ MiB\)"):
        exported(tmp_path, deck, "goal", ranks=2, announce=stop)
    with pytest.raises(Error, match=r"would hold about 6,000,000,000,000,00. events .* free"):
        exported(tmp_path, deck, "goal", ranks=2, params={"n": "1e15"})
    with pytest.raises(Stated, match="2,000,000,000 of the deck's calls"):
        exported(tmp_path, "[MOTIF] compute time=1us iterations=1e9", "goal", ranks=2, announce=stop)
    assert [path.name for path in tmp_path.iterdir()] == ["test.deck"]


def test_the_command(tmp_path):
    deck, out = deck_file(tmp_path, "[PARAMS] n=1\n[MOTIF] ring bytes=n"), tmp_path / "out"
    args = ("export", deck, "--to", "Flows", "-o", out, "--ranks", 3)
    assert "Wrote" in motifdeck(*args, "--set", "n=2000", "--elephant", "1kB").stdout
    assert (out / "flows.csv").read_text().splitlines()[1].endswith(",0,1,1,2000,0,0,1")
    assert "--force" in refused(*args)
    assert "too small" in refused(*args, "--force", "--shape", "2")
    assert "ember" in motifdeck("export", deck, "--to", "nothing", "-o", out, status=2).stderr
