"""The public sample logs, against totals from Darshan's own parser."""

import json
import re
from functools import cache

import pytest

from motifdeck import open_run, summarise
from motifdeck.formats import open_input
from motifdeck.formats.darshan import prepare
from motifdeck_deck import ParsedDeck
from support import SHARED, needs_shared, refused

pytestmark = needs_shared
SAMPLES = SHARED / "samples/darshan"
KEYS = ("bytes_read", "bytes_written", "reads", "writes")
# The modules whose totals add up to each log's, and what the standard streams and lower layers add to those.
LAYERS = {
    "apmpi-128": (["STDIO"], (0, 489948, 0, 10620)),
    "bigendian-3.1.4": (["MPI-IO"], None),
    "e3sm-io-512": (["MPI-IO"], None),
    "imbalanced-partial-496": (["MPI-IO", "POSIX", "STDIO"], (52939424612, 52938480076, 52991, 50832)),
    "ior-daos-16": (["DFS"], None),
    "ior-fpp-2048": (["POSIX", "STDIO"], (0, 1989, 0, 97)),
    "ior-hdf5-dxt-4": (["MPI-IO"], None),
    "ior-mpiio-coll-dxt": (["MPI-IO"], None),
    "ior-newer-dxt-format": (["POSIX"], None),
    "ior-pnetcdf-4": (["PNETCDF_VAR"], None),
    "ior-posix-fpp": (["POSIX"], None),
    "ior-posix-strided-dxt": (["POSIX"], None),
    "macsio-hdf5-16": (["H5D", "POSIX"], (39816960, 54579416, 6, 7699)),
    "mpi-io-test-dxt-32": (["MPI-IO"], None),
    "partial-dxt": (["MPI-IO"], None),
    "stdio-only-512": (["STDIO"], None),
    "vpic-2048": (["MPI-IO"], None),
}


@cache
def opened(name):
    return open_input(SAMPLES / f"{name}.darshan")


def expected(name):
    return json.loads((SAMPLES / "expected.json").read_text())[f"{name}.darshan"]


def totals(name):
    modules, aside = LAYERS[name]
    sums = [sum(expected(name)["modules"][module][key] for module in modules) for key in KEYS]
    return [total - less for total, less in zip(sums, aside or (0,) * 4, strict=True)]


@pytest.mark.parametrize("name", LAYERS)
def test_totals_are_the_logs_and_the_deck_keeps_them(name):
    log = opened(name)
    assert log.details["ranks"] == expected(name)["nprocs"]
    assert [log.details["io"][key] for key in KEYS] == totals(name)
    source = log.source
    if log.deck:
        model = log.deck.model()
        # Leave out APMPI's loop of millions of collectives.
        model.jobs[0].body = [s for s in model.jobs[0].body if not any(b.head == "allreduce" for b in s.body)]
        source = ParsedDeck(model.text()).expand(log.details["ranks"])
    io = summarise(source).io
    reads, writes = io.get("read", (0, 0)), io.get("write", (0, 0))
    assert [reads[1], writes[1], reads[0], writes[0]] == totals(name)


def test_decks_hold_no_word_of_their_logs():
    for name in LAYERS:
        if deck := prepare([opened(name)]).deck:
            names = {key: path for key, path in opened(name).workload.log.names.items() if "/" in path}
            private = {word for path in names.values() for word in re.findall(r"[\w-]{7,}", path)} | set(
                map(str, names)
            )
            assert not private & set(re.findall(r"[\w-]{7,}", deck.text()))


def test_2048_files_take_a_few_lines():
    assert len(prepare([opened("ior-fpp-2048")]).deck.text().splitlines()) <= 30


def test_what_is_missing_is_marked():
    marks = {
        "imbalanced-partial-496": "partial_modules",
        "partial-dxt": "incomplete_dxt_files",
        "ior-newer-dxt-format": "unreadable_modules",
        "ior-hdf5-dxt-4": "missing_rank_files",
        "ior-pnetcdf-4": "pnetcdf_files_as_mpiio",
        "ior-daos-16": "daos_files_as_posix",
        "apmpi-128": "p2p_messages",
    }
    for name, mark in marks.items():
        assert mark in prepare([opened(name)]).notes


def test_the_commands_take_a_log(tmp_path):
    facts = open_run(SAMPLES / "imbalanced-partial-496.darshan").facts
    assert (facts["ranks"], facts["complete"]) == (496, False)
    assert facts["io"]["bytes_written"] == totals("imbalanced-partial-496")[1]
    assert "nothing to replay" in refused("convert", SAMPLES / "empty.darshan", "-o", tmp_path / "empty.deck")
