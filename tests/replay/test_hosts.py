"""Replays on the testbed's hosts, which have names, links and shared memory of their own."""

import json
import re

from replay.replaying import only_complaint
from replay.test_faults import FAR_INTO_THE_RUN
from replay.test_workloads import placements, ring
from support import OPENMPI, on_testbed


def on_hosts(folder, text, hosts, ranks_per_host, *args, before=(), between=(), **options):
    (folder / "test.deck").write_text(text)
    launcher = [*OPENMPI.launcher(hosts * ranks_per_host), "--map-by", f"ppr:{ranks_per_host}:node"]
    command = [*before, *launcher, *between, OPENMPI.replay, "test.deck", *args]
    return on_testbed(hosts, "1gbit", *command, cwd=folder, **options)


def test_jobs_on_their_hosts_alone_and_together(tmp_path):
    text = f"""
        [JOB_NAME] whole\n[NID_LIST] 2\n{ring(10)}
        [JOB_NAME] half\n[NID_LIST] 1,0\n[NUM_CORES] 1\n{ring(20)}[MOTIF] write bytes=1000\n[MOTIF] read bytes=1000
        [JOB_NAME] noise\n[CONGESTOR]\n[MOTIF] alltoall bytes=10000
    """
    options = ["--alone", "--repeats", 2, "--verify", "--json", "-"]
    found = json.loads(on_hosts(tmp_path, text, 3, 2, *options).stdout)
    assert (found["hosts"], found["nodes"]) == (3, 3)
    assert placements(found) == {"whole": ("4-5", "2"), "half": ("2,0", "1,0"), "noise": ("1,3", "0-1")}
    assert [len(job["alone"]["samples"]) for job in found["jobs"][:2]] == [2, 2]
    assert found["verified"]["file_bytes"] >= 2000 and not any("UDP" in note for note in found["notes"])
    assert [path.name for path in tmp_path.iterdir()] == ["test.deck"]


def test_a_scratch_folder_on_each_hosts_own_disk(tmp_path):
    (tmp_path / "local").mkdir()
    own_disk = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none local && "$@" && ls -A local >&2', "-"]
    text = "[MOTIF] write bytes=1000\n[MOTIF] read bytes=1000"
    done = on_hosts(tmp_path, text, 2, 1, "--io-dir", "local", "--verify", "--json", "-", between=own_disk)
    assert json.loads(done.stdout)["verified"]["file_bytes"] >= 2000
    assert "motifdeck-io" not in done.stderr


def test_a_stall_is_noticed_across_hosts(tmp_path):
    text = f"{FAR_INTO_THE_RUN}[OP] recv from=2 on=1\n[OP] recv from=1 on=2\n[OP] send to=3-rank on=1,2"
    message = only_complaint(on_hosts(tmp_path, text, 3, 1, "--stall-timeout", 1, status=1))
    assert message.startswith("test.deck:4: the replay has stalled: rank 1 has waited ")
    assert "rank 2 in recv at line 5, rank 0 at the deck's end" in message


def test_hosts_talk_only_when_one_has_waited_long(tmp_path):
    """A greeting during set-up has 16 bytes, and a question or an answer has more."""

    def datagrams(*options):
        traced = ["sh", "-c", 'exec strace -f --seccomp-bpf -e trace=sendto -o "sent.$(hostname)" "$@"', "-"]
        on_hosts(tmp_path, "[MOTIF] compute time=3s on=1\n[MOTIF] barrier", 2, 1, *options, between=traced)
        return set(re.findall(r", (\d+), 0, \{sa_family=AF_INET,", (tmp_path / "sent.node0").read_text()))

    assert datagrams() == {"16"}
    # Waiting for another host's compute is no stall.
    assert datagrams("--stall-timeout", 1) > {"16"}


def test_a_host_that_dies_is_named(tmp_path):
    # It goes silent, so that the launcher learns nothing. The launcher is then left waiting for it until it is gone.
    script = """
        "$@" 2> errors &
        until ls motifdeck-io-*/* > /dev/null 2>&1; do sleep 0.1; done
        kill -STOP $(ip netns pids node1)
        until grep -q motifdeck-replay: errors; do sleep 0.1; done
        while ls -d motifdeck-io-* > /dev/null 2>&1; do sleep 0.1; done
        kill -KILL $(ip netns pids node1)
        wait $! || cat errors >&2
    """
    text = "[MOTIF] write bytes=100\n[LOOP] 1e9\n[MOTIF] compute time=1ms\n[MOTIF] barrier\n[END]"
    done = on_hosts(tmp_path, text, 2, 1, "--stall-timeout", 1, before=["sh", "-c", script, "-"])
    assert only_complaint(done).startswith("test.deck: the host of rank 1 (10.77.0.2) has not answered")


def test_hosts_that_cannot_reach_each_other_still_replay(tmp_path):
    misnamed = ["unshare", "--uts", "sh", "-c", 'hostname localhost && exec "$@"', "-"]
    done = on_hosts(tmp_path, "[MOTIF] barrier", 2, 1, between=misnamed)
    assert "The hosts cannot reach each other" in done.stdout
