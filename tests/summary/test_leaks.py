"""Nothing that names a program, its user or its machine reaches a deck, or anything made from a deck."""

import gzip
import re
import shutil
import socket
import struct
import sys
from functools import cache
from pathlib import Path
from unittest.mock import patch

import pytest

from capture.capturing import record
from motifdeck import cli, open_run
from motifdeck.export.targets import NAMES
from support import OPENMPI, ROOT, SHARED, needs_shared, run

MARKER = "zqmarker"
TAG = 1357924680
SAMPLES = SHARED / "samples"
LOGS = [*SAMPLES.glob("darshan/*.darshan"), *SAMPLES.glob("otf2/*/traces.otf2"), *SAMPLES.glob("dumpi/*/*.meta")]
# These have nothing to convert.
LOGS = sorted(log for log in LOGS if log.stem not in ("empty", "ior-newer-dxt-format"))


def command(*words):
    """Run motifdeck in this process, as dozens of starts would take most of the test's time."""
    with patch.object(sys, "argv", ["motifdeck", *map(str, words)]), pytest.raises(SystemExit) as stopped:
        cli.main()
    assert stopped.value.code == 0, stopped.value.code


def contents(folder):
    """The path and the bytes of each file, unpacked if it is a bundle."""
    for path in folder.rglob("*"):
        if path.is_file():
            data = path.read_bytes()
            yield str(path.relative_to(folder)), gzip.decompress(data) if path.suffix == ".gz" else data


def hand_over(deck, folder):
    """Make everything that can be made from a deck. The keys stay out of the folder, as they stay with the owner."""
    folder.mkdir(parents=True)
    shutil.copy(deck, folder / "copy.deck")
    for name, options in {"plain": [], "rounded": ["--round", "10%", "--keep-hdf5"]}.items():
        command("bundle", deck, "-o", folder / f"{name}.tar.gz", "--key", f"{deck}.{name}.key", *options)
    command("report", deck, folder / "rounded.tar.gz", "-o", folder / "report.html")
    run = open_run(deck)
    for target in NAMES if run.facts["io"]["files"] else set(NAMES) - {"ior", "macsio"}:
        command("export", deck, "--to", target, "-o", folder / target, "--ranks", run.ranks)


def test_a_planted_marker_appears_in_nothing_made_from_the_deck(tmp_path):
    private = tmp_path / f"{MARKER}_folder"
    private.mkdir()
    program = shutil.copy(OPENMPI.compile(Path(__file__).with_name("marked.c"), "-g", "-rdynamic"), private / MARKER)
    planted = {name: f"{MARKER}_{name}" for name in ("USER", "LOGNAME", "HOSTNAME", "SLURM_JOB_NAME", MARKER)}
    traces = {ranks: private / f"{MARKER}{ranks}.trace" for ranks in (3, 4, 5)}
    for ranks, trace in traces.items():
        record(trace, ranks, program, f"--{MARKER}=1", settings=planted, cwd=private)

    command("report", traces[4], "-o", private / "trace.html")
    page = (private / "trace.html").read_text()
    assert f"{MARKER}-shared.dat" in page and page.index("<b>Private.") < page.index("<h1>")

    makers = {"default": ["convert", traces[4]], "exact": ["convert", traces[4], "--exact"]}
    for name, words in (makers | {"fitted": ["fit", *traces.values()]}).items():
        deck = private / f"{MARKER}-{name}.deck"
        command(*words, "-o", deck)
        hand_over(deck, tmp_path / "public" / name)
    command("mix", *(f"{deck}:4" for deck in private.glob("*.deck")), "-o", tmp_path / "public/mix.deck")

    secrets = [MARKER.encode(), str(TAG)[:-1].encode(), struct.pack("<i", TAG), struct.pack(">i", TAG)]
    # A short host name would be found in anything.
    secrets += [socket.gethostname().lower().encode()] * (len(socket.gethostname()) > 9)
    files = dict(contents(tmp_path / "public"))
    assert len(files) > 3 * len(NAMES)
    assert not [
        (name, s) for name, data in files.items() for s in secrets if s in data or s in name.encode() + data.lower()
    ]


@cache
def own_words():
    """Words such as `home` and `posix` may be in a log, but are motifdeck's too."""
    folders = ("converter", "darshan-glue", "motif-extract", "replay")
    sources = [path for folder in folders for path in (ROOT / folder).rglob("*") if path.suffix not in ("", ".pyc")]
    return words_of(" ".join(path.read_text() for path in [*sources, ROOT / "LICENSE"]))


def words_of(text):
    return set(re.findall(r"[a-z][a-z0-9]{3,}|(?<![\w.])\d{5,}(?![\w.])", text.lower()))


def without_pictures(data):
    """Any short word would be found somewhere in base64."""
    return re.sub(r'base64,[^"]*', "", data.decode(errors="replace"))


def private_text(log):
    """The users, hosts, paths and job ids in a log, read without motifdeck."""
    if log.suffix == ".meta":
        return log.read_text()
    if log.suffix == ".otf2":
        return " ".join(re.findall(r'^STRING.*"(.*)"', run("otf2-print", "-G", log).stdout, re.MULTILINE))
    from darshan.backend import cffi_backend as backend

    opened = backend.log_open(str(log))
    job = backend.log_get_job(opened)
    names = [backend.log_get_exe(opened), *backend.log_get_name_records(opened).values()]
    mounts = [point for point, _ in backend.log_get_mounts(opened)]
    backend.log_close(opened)
    return " ".join(map(str, [job["uid"], job["jobid"], job["start_time_sec"], *mounts])) + re.sub(
        r"\d+", " ", " ".join(names)
    )


@needs_shared
@pytest.mark.parametrize("log", LOGS, ids=lambda log: log.parent.name if log.suffix != ".darshan" else log.stem)
def test_the_samples_users_paths_and_job_ids_stay_behind(tmp_path, log):
    secrets = words_of(private_text(log)) - own_words()
    assert secrets
    command("convert", log, "-o", tmp_path / "run.deck")
    # All else is made from the deck alone, so one log of each format goes the rest of the way.
    if {log.stem, log.parent.name} & {"ior-hdf5-dxt-4", "pingpong-2", "testtrace-4"}:
        hand_over(tmp_path / "run.deck", tmp_path / "public")
    made = [(name, data) for name, data in contents(tmp_path) if not name.endswith(".key")]
    leaked = {name: words_of(without_pictures(data)) & secrets for name, data in made}
    assert not any(leaked.values()), leaked
