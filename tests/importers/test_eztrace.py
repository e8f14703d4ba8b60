"""EZTrace's archives, which name neither a non-blocking receive's message nor a wait's requests."""

import random
import shutil
from collections import Counter

import pytest

from importers import otf2_writer as o
from importers.imported import calls, fields, source_of
from motifdeck import summarise
from motifdeck_extract import convert
from support import OPENMPI, ROOT, counted, counting, replay, run, workload

needs_eztrace = pytest.mark.skipif(not shutil.which("eztrace"), reason="EZTrace is not installed")
PROC_NULL = 2**32 - 2


def traced(folder, ranks, *command):
    run(*OPENMPI.launcher(ranks), "eztrace", "-t", "openmpi", *command, cwd=folder)
    return source_of(next(folder.glob("*_trace")))


def traffic(folder, ranks, *command):
    """Open MPI's counts, from a run without EZTrace, which sends messages of its own."""
    run(*OPENMPI.launcher(ranks), *counting(folder / "code"), *command, cwd=folder)
    return counted(folder / "code")


def replayed(folder, source):
    done = convert(source, exact=True)
    assert "unmatched_calls" not in done.omitted
    (folder / "run.deck").write_text(done.text)
    replay(folder / "run.deck", source.ranks, "--scale-compute", 0, count=folder / "replay")
    return counted(folder / "replay")


def steps(source, rank):
    """The senders of the receives that each wait completes."""
    senders, found = {}, []
    for event in source.events(rank):
        if "request" in event:
            senders[event["request"]] = event.get("from")
        elif event["op"] == "wait":
            found.append(sorted(senders[slot] for slot in event["list"] if senders[slot] is not None))
    return found


@needs_eztrace
@pytest.mark.parametrize(
    ("case", "ranks", "senders"),
    [("null", 2, None), ("irecv", 2, [[1], [0]]), ("edges", 3, [[1], [0, 2], [1]]), ("tests", 2, [[1], [0]])],
)
def test_real_archives_keep_their_messages_and_steps(tmp_path, case, ranks, senders):
    command = OPENMPI.compile(ROOT / "tests/importers/exchanges.c"), case
    source = traced(tmp_path, ranks, *command)
    summary = summarise(source)
    assert source.complete
    assert (summary.messages, summary.bytes) == {"null": (10, 1000), "edges": (40, 6000)}.get(case, (20, 2000))
    for rank, own in enumerate(senders or []):
        assert steps(source, rank) == [own] * 10
    if case == "edges":
        assert replayed(tmp_path, source) == traffic(tmp_path, ranks, *command)


@needs_eztrace
@pytest.mark.skipif(not shutil.which("lmp"), reason="LAMMPS is not installed")
def test_lammps_replays_with_its_traffic(tmp_path):
    command = workload("lammps_melt", tmp_path, 4)
    script = tmp_path / "melt.in"
    script.write_text(script.read_text().replace("run 1200", "run 60"))
    source, code = traced(tmp_path, 4, *command), traffic(tmp_path, 4, *command)
    deck = replayed(tmp_path, source)
    # EZTrace logs nothing of MPI_Sendrecv, with which LAMMPS sends one int ahead of each new list of atoms.
    lacking = {pair: (messages - deck[pair][0], size - deck[pair][1]) for pair, (messages, size) in code.items()}
    assert set(deck) == set(code)
    assert all(size == 4 * messages for messages, size in lacking.values())
    assert sum(messages for messages, _ in lacking.values()) == source.omitted["MPI_Sendrecv"]


def eztrace_archive(folder, ranks):
    archive = o.Archive(folder, ranks)
    archive.region("EZTrace finalize")
    return archive


def irecv(rank, address):
    rank.call("MPI_Irecv", ("MpiIrecvRequest", address))


def send(rank, to, size, tag=0):
    rank.call("MPI_Send", ("MpiSend", to, o.WORLD, tag, size))


def test_senders_follow_the_programs_order_and_not_the_clocks(tmp_path):
    archive = eztrace_archive(tmp_path, 3)
    for r, rank in enumerate(archive.ranks):
        rank.now_us += 1000 * (r == 0)
        for step in (1, -1) * 5:
            irecv(rank, 8)
            send(rank, (r + step) % 3, 100 + r)
            rank.call("MPI_Wait")
    source = source_of(archive.close())
    assert steps(source, 1) == [[0], [2]] * 5
    assert fields(source, 1, "recv", "recv_bytes")[:2] == [(100,), (102,)]
    assert (source.complete, source.omitted) == (True, {"irecv_senders_assumed": 30})


def test_a_named_receive_keeps_its_message(tmp_path):
    archive = eztrace_archive(tmp_path, 3)
    a, b, c = archive.ranks
    irecv(a, 8)
    a.call("MPI_Wait")
    a.call("MPI_Recv", ("MpiRecv", 1, o.WORLD, 0, 7))
    send(b, 0, 7)
    send(b, 2, 1)
    c.call("MPI_Recv", ("MpiRecv", 1, o.WORLD, 0, 1))
    send(c, 0, 9)
    assert fields(source_of(archive.close()), 0, "recv", "from", "recv_bytes") == [(2, 9), (1, 7)]


def test_receives_posted_a_step_ahead_wait_for_their_own_step(tmp_path):
    archive = eztrace_archive(tmp_path, 3)
    for r, rank in enumerate(archive.ranks):
        irecv(rank, 0)
        for step in range(6):
            if step < 5:
                irecv(rank, 8 * (1 - step % 2))
            send(rank, (r + 1) % 3, step + 1)
            rank.call("MPI_Waitall")
    source = source_of(archive.close())
    assert [steps(source, r) for r in range(3)] == [[[(r - 1) % 3]] * 6 for r in range(3)]


def test_a_wavefront_with_null_edges_keeps_its_order(tmp_path):
    archive = eztrace_archive(tmp_path, 4)
    for r, rank in enumerate(archive.ranks):
        for _ in range(8):
            irecv(rank, 0)
            irecv(rank, 8)
            rank.call("MPI_Waitall")
            send(rank, r + 1 if r % 2 == 0 else PROC_NULL, 10)
            send(rank, r + 2 if r < 2 else PROC_NULL, 10)
    source = source_of(archive.close())
    assert [steps(source, r) for r in range(4)] == [[], [[0]] * 8, [[0]] * 8, [[1, 2]] * 8]
    assert source.omitted["receives_taken_as_proc_null"] == 32


@pytest.mark.parametrize("seed", range(12))
def test_any_program_keeps_every_message_and_can_run(tmp_path, seed):
    draw = random.Random(seed)
    ranks = draw.randint(2, 6)
    archive, sent = eztrace_archive(tmp_path, ranks), Counter()
    for _ in range(25):
        messages = [(*draw.sample(range(ranks), 2), draw.choice([8, 64])) for _ in range(draw.randint(1, 8))]
        named, ends, meets = draw.random() < 0.3, draw.choice(["Wait", "Waitall", "Test"]), draw.random() < 0.2
        sent.update(messages)
        for r, rank in enumerate(archive.ranks):
            mine = [(sender, size) for sender, to, size in messages if to == r]
            posts = 0 if named else len(mine) + (seed % 2 and draw.random() < 0.3)
            for k in range(posts):
                irecv(rank, 8 * k)
            for to, size in ((to, size) for sender, to, size in messages if sender == r):
                send(rank, to, size, tag=named and seed % 3 == 0)
            for sender, size in mine * named:
                rank.call("MPI_Recv", ("MpiRecv", sender, o.WORLD, seed % 3 == 0, size))
            for _ in range(min(posts, 1) if ends == "Waitall" else posts):
                rank.call(f"MPI_{ends}")
            if meets:
                rank.collective("MPI_Barrier", o.BARRIER, 0, 0)
    source = source_of(archive.close())
    received = Counter(
        (a, r, size) for r in range(ranks) for a, size in fields(source, r, "recv", "from", "recv_bytes")
    )
    assert (source.complete, received) == (True, sent)
    assert "unmatched_calls" not in convert(source, exact=True).omitted


def test_fortran_names_and_calls_without_records(tmp_path):
    archive = eztrace_archive(tmp_path, 1)
    rank = archive.ranks[0]
    rank.call("mpi_irecv_", ("MpiIrecvRequest", 4))
    rank.call("mpi_ssend_", ("MpiSend", 0, o.WORLD, 0, 5))
    rank.call("mpi_waitall_", ("MpiIrecv", 0, o.WORLD, 0, 5, 4))
    rank.call("mpi_sendrecv_")
    rank.call("MPI_Iallreduce", ("MpiCollectiveBegin",))
    rank.call("MPI_Wait")
    rank.collective("MPI_Reduce_scatter", o.REDUCE_SCATTER, 24, 24)
    source = source_of(archive.close())
    assert [(call["op"], call.get("mode")) for call in calls(source, 0)][:3] == [
        ("recv", None),
        ("send", "synchronous"),
        ("wait", None),
    ]
    assert source.omitted == {"MPI_Sendrecv": 1, "MPI_Iallreduce": 1, "collective_sizes_rounded": 1}
