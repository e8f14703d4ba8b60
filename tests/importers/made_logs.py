"""Small runs that use most of each format, for the tests and as the fuzzer's first inputs."""

from importers import dumpi_writer as d
from importers import otf2_writer as o


def dumpi_communicators():
    """Six ranks make communicators in every way, and each sends 4 bytes to its successor in each."""
    ranks = [d.Rank() for _ in range(6)]
    for r, rank in enumerate(ranks):

        def shift(comm, place, size, rank=rank):
            rank.sendrecv(1, d.INT, (place + 1) % size, 0, 1, d.INT, (place - 1) % size, 0, comm)

        rank.comm_split(d.WORLD, r % 2, -r, 4)
        shift(4, 2 - r // 2, 3)
        rank.intercomm_create(4, 0, d.WORLD, 5 - r % 2, 9, 5)
        shift(5, 2 - r // 2, 3)
        rank.intercomm_merge(5, 1 - r % 2, 6)
        shift(6, [5, 3, 1, 4, 2, 0].index(r), 6)
        for comm in (6, 5, 4):
            rank.comm_free(comm)
        rank.cart_create(d.WORLD, 2, [2, 3], [1, 1], 1, 4)
        rank.comm_rank(4, 5 - r)
        rank.comm_dup(4, 5)
        rank.cart_sub(2, 5, [1, 0], 6)
        shift(6, (5 - r) // 3, 2)
        rank.comm_group(d.WORLD, 3)
        rank.group_excl(3, 1, [0], 4)
        rank.group_incl(4, 2, [3, 0], 5)
        rank.comm_create(d.WORLD, 5, 7 if r in (1, 4) else d.NULL)
        if r in (1, 4):
            rank.bcast(1, d.INT, 0, 7)
        rank.barrier(d.SELF)
    return ranks


def dumpi_requests():
    a, b = ranks = [d.Rank(), d.Rank()]
    # Small sends that complete at once share one handle.
    for tag in (1, 2):
        a.isend(tag, d.INT, 1, tag, d.WORLD, 2)
    a.waitall(3, [2, 1, 2])
    a.send_init(8, d.BYTE, 1, 3, d.WORLD, 3)
    b.irecv(9, d.INT, 0, 1, d.WORLD, 2)
    b.irecv(9, d.INT, 0, d.ANY, d.WORLD, 3)
    b.test(2, 0)
    b.testsome(2, [2, 3], 0, [])
    b.testsome(2, [2, 3], 1, [1], [(0, 2, 0)])
    b.waitany(2, [2, 1], 0)
    b.recv_init(99, d.BYTE, 0, 3, d.WORLD, 2)
    for _ in range(2):
        for rank, request in ((a, 3), (b, 2)):
            rank.startall(1, [request])
            rank.wait(request)
    a.isend(1, d.BYTE, 1, 4, d.WORLD, 4)
    a.ssend(2, d.BYTE, 1, 5, d.WORLD)
    b.iprobe(d.ANY, d.ANY, d.WORLD, 1, [(0, 4, 0)])
    b.recv(5, d.BYTE, 0, 4, d.WORLD)
    b.recv(5, d.BYTE, 0, 5, d.WORLD)
    b.irecv(1, d.INT, 0, 6, d.WORLD, 5)
    b.cancel(5)
    b.wait(5)
    return ranks


def dumpi_datatypes():
    """Code 28 is a Fortran type. Code 29 is made afresh before each send, as a program does that frees it."""
    a, b = ranks = [d.Rank(), d.Rank()]
    a.type_sizes = [0] * 28 + [16, 24]
    for make in (
        lambda: a.contiguous(3, d.DOUBLE, 29),
        lambda: a.vector(4, 2, 5, 28, 29),
        lambda: a.vector(4, 2, 2, d.INT, 29),
        lambda: a.indexed(3, [1, 2, 3], [0, 1, 7], d.INT, 29),
        lambda: a.struct(2, [1, 2], [0, 8], [d.INT, d.DOUBLE], 29),
        lambda: a.subarray(3, [8, 8, 8], [2, 3, 8], [0, 0, 0], 1, d.DOUBLE, 29),
        lambda: a.darray(6, 5, 2, [9, 10], [1, 2], [-1, 2], [2, 3], 1, d.INT, 29),
    ):
        make()
        a.send(2, 29, 1, 0, d.WORLD)
        b.recv(10_000, d.BYTE, 0, 0, d.WORLD)
    return ranks


def dumpi_collectives_and_files():
    ranks = [d.Rank(), d.Rank()]
    for r, rank in enumerate(ranks):
        rank.allreduce(2, d.DOUBLE_INT, d.MAXLOC, d.WORLD)
        if r == 1:
            rank.gatherv_root(1, 2, 0, d.NULL, 1, d.WORLD, [3, 5], [0, 3], d.INT)
        else:
            rank.gatherv(0, 2, 3, d.INT, 1, d.WORLD, 0)
        rank.alltoallv(2, [r, r + 2], [0, 0], d.INT, [2 * r, 2 * r + 1], [0, 0], d.INT, d.WORLD)
        rank.file_open(d.WORLD, "/secret/path", 0, 0, 1)
        rank.file_set_view(1, 100, d.INT, d.INT, "native", 0)
        rank.file_write_at_all(1, 10 * r, 10, d.INT)
        rank.file_read(1, 2, d.INT)
        rank.file_read(1, 2, d.INT)
        rank.file_close(1)
        rank.put(1, d.INT, 0, 0, 1, d.INT, 1)
    return ranks


DUMPI_RUNS = (dumpi_communicators, dumpi_requests, dumpi_datatypes, dumpi_collectives_and_files)


def otf2_ring(folder, ranks, steps):
    """Each step, every rank posts a receive, sends 100 bytes or more to its successor, and waits."""
    archive = o.Archive(folder, ranks)
    for r, rank in enumerate(archive.ranks):
        for step in range(steps):
            size = 100 + step % 7
            rank.call("MPI_Irecv", ("MpiIrecvRequest", 2 * step))
            rank.call("MPI_Isend", ("MpiIsend", (r + 1) % ranks, o.WORLD, 258, size, 2 * step + 1))
            received = ("MpiIrecv", (r - 1) % ranks, o.WORLD, 258, size, 2 * step)
            rank.call("MPI_Waitall", ("MpiIsendComplete", 2 * step + 1), received)
    return archive.close()


def otf2_communicators(folder):
    """Four ranks use communicators with and without a recorded creation."""
    archive = o.Archive(folder, 4)
    pairs = [archive.comm([2, 0]), archive.comm([3, 1])]
    three, alone, inter = archive.comm([1, 2, 3]), archive.comm(), archive.comm([0], [3, 2])
    for r, rank in enumerate(archive.ranks):
        pair = pairs[r % 2]
        made = [("CommCreate", three)] if r else []
        rank.call("MPI_Comm_split", *made, ("MpiCollectiveEnd", o.CREATE_HANDLE, o.WORLD, o.UNDEFINED, 0, 0))
        rank.call("MPI_Sendrecv", ("MpiSend", r // 2, pair, 5, 64 + r), ("MpiRecv", r // 2, pair, 5, 64 + (r ^ 2)))
        if r:
            rank.collective("MPI_Bcast", o.BCAST, 24 * (r == 3), 8, three, 2)
            rank.call("MPI_Comm_free", ("CommDestroy", three))
        rank.collective("MPI_Barrier", o.BARRIER, 0, 0, alone)
    archive.ranks[0].call("MPI_Ssend", ("MpiSend", 0, inter, 0, 7))
    archive.ranks[3].call("MPI_Recv", ("MpiRecv", 0, inter, 0, 7))
    return archive.close()
