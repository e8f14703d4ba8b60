"""Runs `motifdeck` in a fork of an interpreter with its libraries loaded. Loading them is most of a short command."""

import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

FORKS = multiprocessing.get_context("forkserver")
# Of the project's own modules only the entry point, so that a missing import still shows.
FORKS.set_forkserver_preload(
    ["jinja2", "matplotlib.backends.backend_svg", "pandas", "typer._adapters", "motifdeck.cli", __name__]
)


def _command(words, env, cwd, folder):
    from motifdeck.cli import main

    os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for descriptor in (1, 2):
        os.dup2(os.open(folder / str(descriptor), os.O_WRONLY | os.O_APPEND), descriptor)
    sys.argv = words
    main()


def run_warm(words, env, cwd, timeout):
    with tempfile.TemporaryDirectory() as name:
        outputs = [Path(name, "1"), Path(name, "2")]
        for output in outputs:
            output.touch()
        process = FORKS.Process(target=_command, args=(words, env, cwd or Path.cwd(), Path(name)))
        # The first start also starts the server, whose libraries read the environment as they load.
        with patch.dict(os.environ, env):
            process.start()
        process.join(timeout)
        if process.is_alive():
            os.killpg(process.pid, signal.SIGTERM)
            process.join(10)
            process.kill()
            raise subprocess.TimeoutExpired(words, timeout)
        return subprocess.CompletedProcess(words, process.exitcode, *(o.read_text(errors="replace") for o in outputs))
