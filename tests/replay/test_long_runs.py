"""Progress, and stopping at a time limit."""

import csv
import json
import re

import pytest

from motifdeck.results import read_results
from replay.replaying import launch, results
from replay.test_operations import RING
from support import MPICH, OPENMPI, SANITIZED, counted

# At the end of each iteration, a receive is left for the next, and a file is open.
FOR_EVER = f"""{RING}
    [OP] open file=rank new=0 create=yes access=write
    [OP] write handle=0 bytes=10
    [OP] irecv from=prev bytes=100000 request=1
    [LOOP] 1e12
      [OP] isend to=next bytes=100000 request=2 gap=100us
      [OP] wait
      [OP] irecv from=prev bytes=100000 request=1
    [END]
    [OP] send to=next bytes=100000
    [OP] wait
"""


@pytest.mark.parametrize("mpi", [OPENMPI, MPICH, SANITIZED], ids=lambda mpi: mpi.name)
def test_all_ranks_stop_after_the_same_iteration(tmp_path, mpi):
    count = tmp_path / "count" if mpi is OPENMPI else None
    options = ["--time-limit", 1, "--warmup", 1, "--verify", "--json", "out.json", "--csv", "out.csv"]
    done = launch(tmp_path, FOR_EVER, 3, *options, mpi=mpi, count=count)
    found = json.loads((tmp_path / "out.json").read_text())
    assert found["partial"] == {"time_limit_seconds": 1, "whole_pass": False, "repeats_asked": 1}
    assert (found["figure_of_merit"]["name"], found["warmup"], found["verified"]) == ("partial_seconds", 0, None)
    steps, left_over = divmod(found["jobs"][0]["p2p"]["messages"], 3)
    assert steps > 0 and left_over == 0
    if count:
        assert set(counted(count).values()) == {(steps, steps * 100000)}
    assert "PARTIAL" in done.stdout and not any(tmp_path.glob("motifdeck-io*"))
    assert {row["partial"] for row in csv.DictReader((tmp_path / "out.csv").open())} == {"yes"}
    assert read_results(tmp_path / "out.json").partial and not read_results(tmp_path / "out.json").whole_pass


def test_jobs_stop_at_collectives_and_iterations_beside_a_congestor(tmp_path):
    text = """
        [JOB_NAME] solver\n[TABLE] n *: 1e12\n[LOOP] n\n[MOTIF] allreduce bytes=8 gap=10us\n[END]
        [JOB_NAME] halo\n[MOTIF] halo2d bytes=8 iterations=1e12
        [JOB_NAME] noise\n[CONGESTOR]\n[MOTIF] compute time=1ms
    """
    found = results(tmp_path, text, 5, "--time-limit", 0.5, "--alone")
    assert not found["partial"]["whole_pass"] and found["jobs"][0]["alone"] is None


def test_only_whole_repeats_count(tmp_path):
    found = results(
        tmp_path, "[MOTIF] compute time=20ms\n[MOTIF] allreduce bytes=8", 1, "--time-limit=1", "--repeats=9999"
    )
    assert found["partial"]["whole_pass"] and found["figure_of_merit"]["name"] == "seconds"
    assert len(found["jobs"][0]["together"]["samples"]) == found["repeats"] < 9999
    assert found["jobs"][0]["together"]["min"] >= 0.0199 and found["jobs"][0]["collectives"]["calls"] == 1


def test_a_limit_that_is_not_reached_changes_nothing(tmp_path):
    # No rank could wait for the other between the iterations of the second job's loops.
    text = """
        [JOB_NAME] even\n[LOOP] 50\n[MOTIF] halo2d bytes=uniform(1,99) iterations=3\n[MOTIF] compute time=10us\n[END]
        [JOB_NAME] skewed
        [LOOP] 50\n[OP] send to=1 bytes=1MB on=0\n[END]
        [LOOP] 50\n[OP] recv from=0 bytes=1MB on=1\n[END]
    """
    free, limited = (results(tmp_path, text, 4, *options) for options in ([], ["--time-limit", 1000]))
    assert limited["partial"] is None
    assert [job["p2p"] for job in limited["jobs"]] == [job["p2p"] for job in free["jobs"]]


def test_progress_gives_the_time_left(tmp_path):
    text = "[LOOP] 1e6\n[MOTIF] compute time=36ms\n[MOTIF] barrier\n[END]"
    done = launch(tmp_path, text, 1, "--progress", 0.3, "--time-limit", 1.5, "--repeats", 2)
    hours = re.findall(r"Pass 1 of 2, after \d+ s: 0% done, about (\d+) h left; the time limit is in", done.stderr)
    assert hours and int(hours[-1]) >= 19
