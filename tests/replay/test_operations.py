"""Every kind of event, under each MPI."""

from pathlib import Path

import pytest

from replay.replaying import complaint, launch, results, spied
from support import MPICH, OPENMPI, SANITIZED, counted

each_mpi = pytest.mark.parametrize("mpi", [OPENMPI, MPICH, SANITIZED], ids=lambda mpi: mpi.name)
RING = "[PARAMS] next=(rank+1)%ranks prev=(rank-1)%ranks\n"


def verified(folder, text, mpi, ranks=3, **options):
    """The results, and rank 0's calls in the timed and the verifying pass (None under the sanitizers)."""
    spy = None if mpi is SANITIZED else {"SPY_LOG": folder / "spy"}
    found = results(folder, RING + text, ranks, "--verify", mpi=mpi, spy=spy, **options)
    return found, spy and spied(folder / "spy", 0)


def exchange(send, recv="", size="bytes=1000"):
    return f"[OP] irecv from=prev {size} {recv}\n[OP] barrier\n[OP] {send} to=next {size}\n[OP] wait\n"


MESSAGES = (
    "".join(
        exchange(f"{send} mode={mode}")
        for send in ("send", "isend")
        for mode in ("standard", "synchronous", "buffered", "ready")
    )
    + exchange("send layout=strided block=8", "layout=irregular block=24", "bytes=100003")
    + exchange("send layout=irregular block=12", size="bytes=60001 tag=2147483647")
    + """
    # These would hang if a send waited for its receiver.
    [OP] send to=next bytes=1MB detached=yes
    [OP] isend to=next bytes=1MB detached=yes tag=1
    [OP] wait
    [OP] send to=next bytes=1MB mode=buffered tag=2
    [OP] isend to=next bytes=1MB tag=3 request=5
    [OP] request_free request=5
    [OP] sendrecv to=next bytes=1MB tag=4 from=prev recv_tag=3 detached=yes
    [LOOP] 4
      [OP] recv from=prev bytes=1MB tag=pick(i,4,2,1,0)
    [END]

    [OP] sendrecv to=next from=prev bytes=100+src
    [OP] sendrecv to=next from=prev bytes=200 in_place=yes
    [OP] isendrecv to=next from=prev bytes=300
    [OP] wait polled=yes

    [OP] isend to=next bytes=10 iterations=4
    [OP] probe from=prev
    [OP] probe from=prev polled=yes
    [OP] mprobe from=prev bytes=10 new=50
    [OP] mprobe from=prev bytes=10 new=51 polled=yes
    [OP] imrecv message=51
    [OP] mrecv message=50
    [OP] irecv from=prev bytes=10 cancelled=yes request=60
    [OP] recv from=prev bytes=10
    [OP] cancel request=60
    [OP] irecv from=prev bytes=10
    [OP] poll count=40 gap=100us
    [OP] wait polled=yes
    """
)
MESSAGE_BYTES = 8 * 1000 + 100003 + 60001 + 5 * 10**6 + 100 + 200 + 300 + 4 * 10


@each_mpi
def test_messages(tmp_path, mpi):
    count = tmp_path / "count" if mpi is OPENMPI else None
    found, calls = verified(tmp_path, MESSAGES, mpi, count=count)
    assert found["jobs"][0]["p2p"] == {"messages": 3 * 22, "bytes": 3 * MESSAGE_BYTES + 3}
    assert found["verified"]["payload_bytes"] == 3 * MESSAGE_BYTES + 3
    assert any("MPI_Isendrecv" in note for note in found["notes"]) == (mpi is not MPICH)
    if count:
        assert counted(count) == {(r, (r + 1) % 3): (2 * 22, 2 * (MESSAGE_BYTES + r)) for r in range(3)}
    if calls:
        for name in ("Ssend", "Rsend", "Issend", "Irsend", "Probe", "Mprobe", "Mrecv", "Imrecv"):
            assert calls[name] == 2, name
        assert calls["Sendrecv_replace"] == calls["Send 100003 in 200006"] == calls["Send 60001 in 120002"] == 1
        assert min(calls["Iprobe"], calls["Improbe"], calls["Testall"]) >= 2
        assert calls["Test"] >= 40 and calls["Cancel"] == 3
        assert calls["Isendrecv"] == (2 if mpi is MPICH else 0)


RESTARTED = """
    [LOOP] 20
      [OP] irecv from=prev bytes=64 persistent=yes iterations=2
      [OP] isend to=next bytes=64 persistent=yes
      [OP] isend to=next bytes=64 persistent=yes mode=synchronous
      [OP] irecv from=prev bytes=4000 partitions=2 persistent=yes
      [OP] isend to=next bytes=4000 partitions=4 persistent=yes request=9
      [OP] pready request=9 first=2 count=2
      [OP] pready request=9 first=0 count=1
      [OP] iallreduce bytes=16 persistent=yes
      [OP] wait
    [END]
    [OP] ibcast bytes=100 persistent=yes iterations=10
    [OP] ialltoallv bytes=src+dst persistent=yes
    [OP] wait
"""


@each_mpi
def test_persistent_requests_are_made_once_or_substituted(tmp_path, mpi):
    found, calls = verified(tmp_path, RESTARTED, mpi)
    assert found["jobs"][0]["p2p"] == {"messages": 180, "bytes": 60 * 4128}
    notes = " ".join(found["notes"])
    assert ("no partitioned requests" in notes) == ("no persistent collectives" in notes) == (mpi is not MPICH)
    if calls:
        assert (calls["Recv_init"], calls["Send_init"], calls["Ssend_init"]) == (2, 1, 1)
    if mpi is MPICH:
        assert 0 < calls["Psend_init"] == calls["Precv_init"] == calls["Allreduce_init"] < 20
        assert (calls["Start"], calls["Pready"]) == (20 * 7 + 10, 20 * 4)
    elif calls:
        assert (calls["Start"], calls["Iallreduce"]) == (20 * 4, 40)


ROOTED = ["bcast", "gather", "scatter", "gatherv", "scatterv"]
MOVES = [*ROOTED, "allgather", "alltoall", "allgatherv", "alltoallv", "alltoallw"]
REDUCTIONS = ["reduce", "allreduce", "reduce_scatter", "reduce_scatter_block"]
NEIGHBOURS = [f"neighbor_{name}" for name in ("allgather", "alltoall", "allgatherv", "alltoallv")]


def collectives(names, keys=""):
    lines = []
    for name in names:
        size = "48*(1+src)" if name.endswith("gatherv") else "48*(src+dst)" if name[-1] in "vw" else "48"
        root = "root=1" if name in [*ROOTED, "reduce"] else ""
        lines += [f"[OP] {form}{name} bytes={size} {root} {keys}\n" for form in ("", "i")]
    return "".join(lines) + "[OP] wait\n"


@each_mpi
def test_collectives(tmp_path, mpi):
    text = (
        collectives([*MOVES, *REDUCTIONS, "scan", "exscan"])
        + collectives([*MOVES, *REDUCTIONS, "scan", "exscan"], "in_place=yes")
        + collectives(MOVES, "layout=strided block=8")
        + "[OP] comm_graph new=1 destinations=next,prev,next sources=prev,next,prev\n"
        + collectives(NEIGHBOURS, "comm=1")
        + "[OP] comm_graph new=2 destinations=if(rank==0,1,none) sources=if(rank==1,0,none)\n"
        + collectives(NEIGHBOURS, "comm=2")
        + "[OP] ibarrier\n"
    )
    found, calls = verified(tmp_path, text, mpi)
    assert found["jobs"][0]["collectives"]["calls"] == 3 * (2 * (16 + 16 + 10 + 4 + 4) + 1)
    assert found["verified"]["payload_bytes"] > 20000
    if calls:
        assert (calls["Ialltoallw"], calls["Exscan"], calls["Ineighbor_alltoallv"]) == (6, 4, 4)


@each_mpi
def test_every_reduction_type_goes_with_every_operation(tmp_path, mpi):
    types = "byte int8 int16 int32 int64 float32 float64 long_double complex64 complex128"
    types += " int_int float_int double_int double_double"
    operations = "sum prod min max minloc maxloc logical bitwise replace no_op user"
    lines = [f"[OP] iallreduce bytes=96 type={kind} op={op}\n" for kind in types.split() for op in operations.split()]
    found = results(tmp_path, "".join(lines), 2, mpi=mpi)
    assert found["jobs"][0]["collectives"] == {"calls": 2 * 14 * 11, "bytes": 2 * 14 * 11 * 96}


COMMUNICATORS = f"""
    [OP] comm_split new=1 members=2,0
    [ON] 0,2
      [OP] sendrecv comm=1 to=2-rank from=2-rank bytes=11
      [OP] gather comm=1 root=0 bytes=12
      [OP] comm_free comm=1
    [END]
    [OP] icomm_dup new=2
    [OP] wait
    [OP] comm_group comm=2 new=3 members=1,0|2
    [OP] comm_inter comm=3 new=4 members=1,0|2 remote=2|1,0
    [OP] send comm=4 to=2 bytes=13 on=0
    [OP] recv comm=4 from=0 bytes=13 on=2
    {collectives(["allgather", "alltoall", "allgatherv", "alltoallv", "allreduce"], "comm=4")}
    {collectives([*ROOTED, "reduce"], "comm=4").replace("root=1", "root=if(rank==0,none,1)")}
    [OP] comm_merge comm=4 new=5 members=2,1,0
    [OP] scan comm=5 bytes=16
    [OP] comm_split comm=4 new=6 members=1,0|2 remote=2|1,0
    [OP] alltoall comm=6 bytes=17
    [MOTIF] allgather bytes=18 grid=3,1 along=0
"""


@each_mpi
def test_communicators(tmp_path, mpi):
    found, calls = verified(tmp_path, COMMUNICATORS, mpi)
    assert found["jobs"][0]["p2p"] == {"messages": 3, "bytes": 35}
    if calls:
        assert [calls[name] for name in ("Comm_idup", "Comm_create_group", "Intercomm_create", "Intercomm_merge")] == [
            2
        ] * 4


ONE_SIDED = """
    [OP] win_create new=1 bytes=1000+rank
    [OP] fence window=1
    [OP] put window=1 to=next offset=8 bytes=100 layout=strided block=4
    [OP] get window=1 to=next offset=900 bytes=200
    [OP] accumulate window=1 to=prev offset=256 bytes=24 type=double_int op=maxloc
    [OP] fence window=1
    [OP] win_free window=1

    [OP] win_create new=2 bytes=512
    [OP] win_post window=2 peers=prev
    [OP] win_start window=2 peers=next
    [OP] get_accumulate window=2 to=next bytes=16 op=no_op
    [OP] win_complete window=2
    [OP] win_wait window=2
    [OP] barrier
    [OP] lock window=2 to=next exclusive=yes
    [OP] get_accumulate window=2 to=next bytes=8 type=int64
    [OP] flush window=2 to=next
    [OP] unlock window=2 to=next
    [OP] barrier
    [OP] lock window=2
    [OP] iput window=2 to=next bytes=1
    [OP] iget window=2 to=next offset=8 bytes=2
    [OP] iaccumulate window=2 to=next offset=16 bytes=32 op=replace
    [OP] iget_accumulate window=2 to=next offset=64 bytes=64 op=max
    [OP] wait
    [OP] flush window=2 local=yes
    [OP] unlock window=2
"""


@each_mpi
def test_one_sided(tmp_path, mpi):
    found, calls = verified(tmp_path, ONE_SIDED, mpi)
    assert found["jobs"][0]["one_sided"] == {"calls": 3 * 24, "bytes": 3 * 447}
    names = "Put Rput Get Rget Accumulate Raccumulate Get_accumulate Rget_accumulate Fetch_and_op Win_lock"
    names += " Win_lock_all Win_flush Win_flush_local_all Win_post Win_wait"
    assert not calls or {calls[name] for name in names.split()} == {2}


def test_an_access_larger_than_its_window_is_refused(tmp_path):
    text = "[OP] win_create new=1 bytes=8\n[OP] fence window=1\n[OP] put window=1 to=0 bytes=1MB\n[OP] fence window=1"
    message = complaint(tmp_path, text, 2)
    assert message.startswith("test.deck:3: ") and "window" in message


def test_verify_finds_a_wrong_bit(tmp_path):
    text = "[MOTIF] barrier\n[MOTIF] allgather bytes=100\n"
    message = complaint(tmp_path, text, 2, "--verify", "--json", "out.json", spy={"SPY_CORRUPT": 1})
    assert message.startswith("test.deck:2: ") and "100 bytes from rank 0 are wrong" in message
    assert not (tmp_path / "out.json").exists()


def needs_gigabytes(count):
    free = next(line for line in Path("/proc/meminfo").read_text().splitlines() if line.startswith("MemAvailable"))
    return pytest.mark.skipif(int(free.split()[1]) < count << 20, reason=f"needs {count} GiB of free memory")


@needs_gigabytes(7)
def test_a_message_over_two_gibibytes(tmp_path):
    text = "[OP] send to=1 bytes=2GiB+3 on=0\n[OP] recv from=0 bytes=2GiB+3 on=1\n"
    launch(tmp_path, text, 2, count=tmp_path / "count")
    assert counted(tmp_path / "count") == {(0, 1): (1, 2**31 + 3)}


@pytest.mark.slow
@needs_gigabytes(18)
@pytest.mark.parametrize("mpi", [OPENMPI, MPICH], ids=lambda mpi: mpi.name)
def test_collectives_over_two_gibibytes(tmp_path, mpi):
    text = """
        [MOTIF] bcast bytes=2GiB+3
        [MOTIF] gatherv bytes=if(src==1,2GiB+1KiB,1KiB)
        [MOTIF] reduce bytes=2GiB+8 type=int8
    """
    found = results(tmp_path, text, 2, mpi=mpi)
    assert found["jobs"][0]["collectives"]["bytes"] == 5 * 2**31 + 6 + 2048 + 16
