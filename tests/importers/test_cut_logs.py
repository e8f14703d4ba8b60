"""A cut file is refused by name, unless nothing that it lost matters."""

import shutil

import pytest

from importers import dumpi_writer as d
from importers import made_logs
from importers import otf2_writer as o
from importers.imported import everything, source_of
from motifdeck import Error
from support import SHARED, needs_shared, refused


def check_cuts(folder, file, lengths=None):
    whole, content = everything(source_of(folder)), file.read_bytes()
    step = len(content) // 300 + 1
    refusals = 0
    for length in lengths or {*range(0, len(content), step), *range(max(len(content) - 70, 0), len(content))}:
        file.write_bytes(content[:length])
        try:
            assert everything(source_of(folder)) == whole, f"{file} cut to {length} bytes"
        except Error as error:
            assert f"{file.name} is cut short" in str(error)
            refusals += 1
    file.write_bytes(content)
    return refusals


def test_dumpi(tmp_path):
    d.write(tmp_path, made_logs.dumpi_requests())
    assert check_cuts(tmp_path, tmp_path / "run-0001.bin") > 300
    assert check_cuts(tmp_path, tmp_path / "run.meta") == 0


@pytest.mark.parametrize("name", ["traces.otf2", "traces.def", "traces/10.def", "traces/10.evt"])
def test_otf2(tmp_path, name):
    # The ring's tag is written as the same two bytes as a file's end mark.
    made_logs.otf2_ring(tmp_path, 2, 2)
    assert check_cuts(tmp_path, tmp_path / name) >= 20


def test_otf2_at_the_edge_of_a_chunk(tmp_path):
    made_logs.otf2_ring(tmp_path, 1, 2200)
    lengths = [o.CHUNK_BYTES + extra for extra in (-1, 0, 1, 17, 18, 19, 20, 27, 28)]
    assert check_cuts(tmp_path, tmp_path / "traces/10.evt", lengths) == len(lengths)


@needs_shared
@pytest.mark.parametrize(
    "name", ["otf2/bcast-4/traces.otf2", "otf2/bcast-4/traces/3.def", "dumpi/testtrace-4/testtrace-0002.bin"]
)
def test_samples(tmp_path, name):
    kind, sample, file = name.split("/", 2)
    folder = shutil.copytree(SHARED / "samples" / kind / sample, tmp_path / sample, copy_function=shutil.copyfile)
    assert check_cuts(folder, folder / file) >= 20


def test_the_command_gives_one_message_and_no_deck(tmp_path):
    made_logs.otf2_ring(tmp_path / "log", 2, 2)
    file = tmp_path / "log/traces.otf2"
    file.write_bytes(file.read_bytes()[:7] + b"\xff" * 3 + file.read_bytes()[10:])
    assert len(refused("convert", tmp_path / "log", "-o", tmp_path / "out.deck").splitlines()) == 1
    assert not (tmp_path / "out.deck").exists()
