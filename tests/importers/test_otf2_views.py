"""Score-P's MPI-IO records, whose offsets are in etypes and whose views and syncs name no file."""

from importers import otf2_writer as o
from importers.imported import fields, source_of


def imported(folder, ranks, program):
    archive = o.Archive(folder, ranks)
    file = archive.io_handle("/data/shared", o.MPIIO, comm=o.WORLD)
    for r, rank in enumerate(archive.ranks):

        def write(size, offset=None, rank=rank):
            with rank.inside("MPI_File_write_at_all"):
                rank.IoOperationBegin(file, 1, 2, size, 1, offset=offset)
                rank.IoOperationComplete(file, size, 1)

        rank.call("MPI_File_open", ("IoCreateHandle", file, 1, 1, 0))
        program(r, rank, write)
        rank.call("MPI_File_close", ("IoDestroyHandle", file))
    return source_of(archive.close())


def offsets(source):
    return [[offset for (offset,) in fields(source, rank, "write", "offset")] for rank in range(source.ranks)]


def test_offsets_in_etypes_become_bytes(tmp_path):
    def program(r, rank, write):
        write(16, 16 * r)
        rank.call("MPI_File_set_view")
        for step in range(2):
            write(800, 4 + 100 * (2 * step + r))

    source = imported(tmp_path, 2, program)
    assert offsets(source) == [[None, 32, 1632], [16, 832, 2432]]
    assert source.omitted == {"file_views_assumed": 1}


def test_the_views_of_each_rank_and_variable_do_not_overlap(tmp_path):
    def program(r, rank, write):
        for _ in range(2):
            rank.call("MPI_File_set_view")
            write(100 + r)
            write(50)

    assert offsets(imported(tmp_path, 2, program)) == [[0, None, 301, None], [150, None, 451, None]]


def test_a_sync_is_kept_if_all_ranks_make_it(tmp_path):
    def program(r, rank, write):
        write(8, 8 * r)
        for _ in range(1 + r):
            with rank.inside("MPI_File_sync"):
                rank.now_us += 5000

    source = imported(tmp_path, 2, program)
    assert [fields(source, rank, "sync", "handle", "duration_ns") for rank in range(2)] == [[(0, 5_001_000)]] * 2
    assert sum(event.get("gap_ns", 0) for event in source.events(1)) < 20_000
    assert source.omitted == {"MPI_File_sync": 1}
