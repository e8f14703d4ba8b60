"""Jobs, placement, options and results."""

import csv
import hashlib
import json

import pytest

from replay.replaying import complaint, launch, results
from support import OPENMPI, ROOT, SANITIZED, counted


def ring(size):
    return f"[OP] sendrecv to=(rank+1)%ranks from=(rank-1)%ranks bytes={size}\n"


def placements(found):
    return {job["name"]: (job["placement"]["ranks"], job["placement"]["nodes"]) for job in found["jobs"]}


def test_jobs_run_on_their_nodes_in_order(tmp_path):
    text = f"[JOB_NAME] a\n[NID_LIST] 4,0,2\n{ring(10)}[JOB_NAME] b\n[RANKS] 2\n{ring(20)}"
    done = launch(tmp_path, text, 6, count=tmp_path / "count")
    assert counted(tmp_path / "count") == {
        **dict.fromkeys([(4, 0), (0, 2), (2, 4)], (1, 10)),
        **dict.fromkeys([(1, 3), (3, 1)], (1, 20)),
    }
    assert "each rank counts as a node" in done.stdout and "1 rank had no job" in done.stdout


def test_nodes_are_hosts_when_there_are_several(tmp_path):
    text = f"""
        [JOB_NAME] whole\n[NID_LIST] 2\n[NOTE] ranks_per_node=4 threads_per_rank=3\n{ring(1)}
        [JOB_NAME] half\n[NID_LIST] 1,0\n[NUM_CORES] 1\n[NOTE] ranks_per_node=1 threads_per_rank=1\n{ring(1)}
        [JOB_NAME] rest\n{ring(1)}
    """
    found = results(tmp_path, text, 6, spy={"SPY_RANKS_PER_HOST": 2})
    assert (found["hosts"], found["nodes"]) == (3, 3)
    assert placements(found) == {"whole": ("4-5", "2"), "half": ("2,0", "1,0"), "rest": ("1,3", "0-1")}
    notes = [note for note in found["notes"] if "more ranks than processors" not in note]
    assert len(notes) == 2 and all(note.startswith("Job whole") for note in notes)
    assert "3 threads per rank" in notes[0] and "4 ranks per node, and ran with 2" in notes[1]


def test_num_cores_groups_the_ranks_of_a_single_host(tmp_path):
    text = f"[JOB_NAME] a\n[RANKS] 3\n[NID_LIST] 1,0\n[NUM_CORES] 2\n{ring(1)}"
    found = results(tmp_path, text, 4)
    assert placements(found) == {"a": ("2-3,0", "1,0")}
    assert "On a single host, every 2 ranks count as a node." in found["notes"]


CONTENDED = f"""
    [JOB_NAME] victim
    [LOOP] 5
      [MOTIF] compute time=2ms name=solve
      {ring(1000)}
      [MOTIF] allreduce bytes=8
      [OP] compute time=1ms name=solve on=0
    [END]
    [JOB_NAME] noise
    [CONGESTOR]
    [MOTIF] alltoall bytes=50 grid=ranks,1 along=0
    [OP] comm_dup new=1
    [OP] sendrecv comm=1 to=1-rank from=1-rank bytes=7
"""


def test_alone_and_together(tmp_path):
    options = ["--alone", "--repeats=4", "--warmup", "1", "--json", "out.json", "--csv", "out.csv"]
    done = launch(tmp_path, CONTENDED, 4, *options, mpi=SANITIZED, count=tmp_path / "count")
    found = json.loads((tmp_path / "out.json").read_text())
    victim, noise = found["jobs"]

    pairs = counted(tmp_path / "count")
    assert pairs[0, 1] == (5 * (1 + 4 + 4), 5000 * (1 + 4 + 4))
    assert pairs[2, 3] == pairs[3, 2] and pairs[2, 3][0] >= 4 + noise["rounds"]
    assert noise["p2p"] == {"messages": 2 * noise["rounds"], "bytes": 14 * noise["rounds"]}
    assert noise["congestor"] and noise["alone"] is None and victim["rounds"] == 1

    together, alone, impact = victim["together"], victim["alone"], victim["congestion_impact"]
    assert [together[key] for key in ("q1", "median", "q3", "p99")] == sorted(together["samples"])
    assert impact["samples"] == pytest.approx([seconds / alone["median"] for seconds in together["samples"]])
    assert found["figure_of_merit"]["value"] == victim["seconds"] == together["median"] >= 0.0149
    assert found["effective_bandwidth"] == pytest.approx(sum(job["bytes"] / job["seconds"] for job in found["jobs"]))
    assert victim["compute_seconds"] + victim["mpi_seconds"] == pytest.approx(victim["over_ranks"]["seconds"]["mean"])

    motifs = {motif["name"]: motif for motif in victim["motifs"]}
    assert {name: motif["bytes"] for name, motif in motifs.items()} == {
        "operations": 10000,
        "solve": 0,
        "allreduce": 80,
    }
    assert motifs["solve"]["seconds"]["min"] >= 0.0099 and motifs["solve"]["seconds"]["max"] >= 0.0149
    assert sum(motif["seconds"]["mean"] for motif in motifs.values()) == pytest.approx(
        victim["over_ranks"]["seconds"]["mean"]
    )

    rows = list(csv.DictReader((tmp_path / "out.csv").open()))
    assert [row["motif"] for row in rows if row["job"] == "victim"] == ["", *motifs]
    assert float(rows[0]["impact_p99"]) == pytest.approx(impact["p99"])
    assert "congestion impact" in done.stdout and "Effective bandwidth" in done.stdout


def test_the_results_name_what_was_changed(tmp_path):
    text = f"""\ufeff[PARAMS] n=100 steps=2\r
        [PHASE] warm\n[LOOP] steps\n{ring("n")}[END]\n[END]
        [PHASE] main\n[LOOP] steps\n{ring("n")}[MOTIF] compute time=1000s\n[END]\n[END]
    """
    options = "--set n=300 --scale-bytes main=2 --scale-iterations 5 --scale-compute main=1e-9 --repeats 2"
    found = results(tmp_path, text, 2, *options.split(), count=tmp_path / "count")
    assert counted(tmp_path / "count")[0, 1] == (2 * 20, 2 * 10 * (300 + 600))
    assert found["deck_sha256"] == hashlib.sha256((tmp_path / "test.deck").read_bytes()).hexdigest()
    assert found["overrides"] == {
        "set": {"n": "300"},
        "scales": [
            {"phase": "main", "compute": 1e-9, "bytes": 2, "iterations": 1},
            {"phase": "", "compute": 1, "bytes": 1, "iterations": 5},
        ],
        "plugins": [],
        "host_memory": False,
        "hints": {},
        "deck_hints": True,
    }
    assert found["mpi_library"].startswith("Open MPI")
    assert [found[key] for key in ("ranks", "warmup", "repeats", "verified", "writes_synced")] == [2, 0, 2, None, None]


@pytest.mark.parametrize("length", [55, 56, 64])
def test_the_checksum_at_the_edges_of_a_block(tmp_path, length):
    text = "[MOTIF] barrier".ljust(length)
    assert results(tmp_path, text, 1)["deck_sha256"] == hashlib.sha256(text.encode()).hexdigest()


def test_each_rank_gets_its_table_rows(tmp_path):
    text = f"[TABLE] t 0>1: 5 6*2 1: 70 *: 800 900\n[LOOP] 3\n{ring('t')}[END]\n"
    launch(tmp_path, text, 3, count=tmp_path / "count")
    assert counted(tmp_path / "count") == {(0, 1): (3, 17), (1, 2): (3, 210), (2, 0): (3, 2500)}


def test_pingpong_gives_each_size(tmp_path):
    (motif,) = results(tmp_path, "[MOTIF] pingpong max_bytes=4 repeats=3 iterations=2", 2)["jobs"][0]["motifs"]
    assert [(size["bytes"], size["messages"]) for size in motif["sizes"]] == [(0, 12), (1, 12), (2, 12), (4, 12)]
    assert motif["seconds"]["min"] * 0.999 < sum(12 * size["latency_seconds"] for size in motif["sizes"])


def test_a_pingpong_that_repeats_makes_every_trip(tmp_path):
    # The last is too short to be seen as a repeat.
    text = "[MOTIF] pingpong bytes=8,5000 repeats=1500 iterations=2\n[MOTIF] pingpong bytes=9 repeats=4"
    (job,) = json.loads(launch(tmp_path, text, 2, "--json", "-", count=tmp_path / "count").stdout)["jobs"]
    each_way = (6004, 3000 * 5008 + 4 * 9)
    assert counted(tmp_path / "count") == {(0, 1): each_way, (1, 0): each_way}
    assert [(size["bytes"], size["messages"]) for size in job["motifs"][0]["sizes"]] == [(8, 6000), (5000, 6000)]


@pytest.mark.parametrize("mpi", [OPENMPI, SANITIZED], ids=lambda mpi: mpi.name)
def test_a_loop_that_repeats_counts_as_one_that_is_worked_out_each_time(tmp_path, mpi):
    text = """[PARAMS] other=1-rank
        [LOOP] 3
          [LOOP] 40
            [OP] irecv from=other bytes=SIZE request=1
            [OP] irecv from=other bytes=7 tag=1 request=2
            [OP] isend to=other bytes=SIZE request=3 gap=20us
            [OP] send to=other bytes=7 tag=1 name=small
            [MOTIF] allreduce bytes=8
            [OP] wait requests=2
            [MOTIF] compute time=10us
            [OP] wait
            [OP] sendrecv to=other from=other bytes=9
            [MOTIF] halo2d bytes=100
          [END]
        [END]
    """
    found = []
    for size in ("5000", "if(i<0,1,5000)"):
        (job,) = results(tmp_path, text.replace("SIZE", size), 2, mpi=mpi, count=tmp_path / "count")["jobs"]
        assert counted(tmp_path / "count")[0, 1] == (480, 120 * 5116) and job["compute_seconds"] >= 0.003
        found.append([[motif[key] for key in ("name", "calls", "messages", "bytes")] for motif in job["motifs"]])
    assert found[0] == found[1]


def test_each_kind_of_work_runs_on_threads(tmp_path):
    text = "".join(f"[MOTIF] compute time=1ms work={work} threads=2\n" for work in ("clock", "arithmetic", "memory"))
    clock, *works = results(tmp_path, text, 1, mpi=SANITIZED)["jobs"][0]["motifs"]
    assert clock["seconds"]["max"] >= 0.001
    assert all(0 < work["compute_seconds"]["max"] <= work["seconds"]["max"] for work in works)


def test_the_example_plugin(tmp_path):
    example = ROOT / "examples/plugin"
    library = SANITIZED.compile(example / "token_ring.c", "-shared", "-fPIC")
    text = (example / "token_ring.deck").read_text() + '[ON] 0\n[ELSE]\n[MOTIF] Plugin args="7"\n[END]\n'
    launch(tmp_path, text, 3, "--plugin", f"token_ring={library}", count=tmp_path / "count")
    assert counted(tmp_path / "count") == {
        (0, 1): (100, 102400),
        (1, 2): (101, 102407),
        (2, 0): (100, 102400),
        (2, 1): (1, 7),
    }
    message = complaint(tmp_path, "\n[MOTIF] plugin", 1, "--plugin", library)
    assert message.startswith("test.deck:2: ") and "motifdeck_setup returned 1" in message


def test_a_congestor_finds_its_files_again_in_each_round(tmp_path):
    text = """
        [JOB_NAME] victim
        [MOTIF] compute time=200ms
        [JOB_NAME] reader
        [CONGESTOR]
        [OP] open file=1 new=0
        [OP] read handle=0 bytes=1000
        [OP] close handle=0
        [OP] unlink file=1
    """
    found = results(tmp_path, text, 2, "--verify")
    reader = found["jobs"][1]
    assert reader["io"]["bytes_read"] == 1000 * reader["rounds"] and found["verified"]["file_bytes"] == 1000
    assert found["writes_synced"] is None and found["reads_cached"] in (True, False)
