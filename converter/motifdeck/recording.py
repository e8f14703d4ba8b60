"""Runs a command so that every rank that it launches records."""

import os
import re
import signal
from collections.abc import Mapping
from pathlib import Path

from motifdeck.installed import installed
from motifdeck_deck import Error

SETTINGS = ("LD_PRELOAD", "MOTIFDECK_OUT", "MOTIFDECK_TIMING", "MOTIFDECK_IO")
FORWARDED_SIGNALS = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2}


def library() -> Path:
    """The path of libmotifdeck.so."""
    path = installed("libmotifdeck.so")
    if re.search(r"[\s:]", str(path)):
        raise Error(f"LD_PRELOAD cannot name {path}; install motifdeck under a path with no space or colon")
    return path


def environment(
    base: Mapping[str, str], preload: Path, folder: Path, timing: str = "each", io: bool = True
) -> dict[str, str]:
    """`base`, with the recorder's settings and what makes each launcher pass them to other hosts."""
    env = dict(base)

    def extend(name: str, ours: str, separator: str, default: str = "") -> None:
        env[name] = separator.join(filter(None, [ours, env.get(name, default)]))

    # A tool ahead of us would have its own calls recorded as the program's.
    extend("LD_PRELOAD", str(preload), ":")
    env["MOTIFDECK_OUT"] = str(folder.absolute())
    env["MOTIFDECK_TIMING"] = timing
    env["MOTIFDECK_IO"] = env.get("MOTIFDECK_IO", "yes") if io else "no"
    # Open MPI 4. Unlike mca_base_env_list, a file of -x options does not forbid the user's own -x.
    extend("OMPI_MCA_mca_base_envar_file_prefix", str(library().with_name("forward.conf")), ",")
    # Open MPI 5.
    extend("PMIX_MCA_pmdl_ompi_include_envars", ",".join(SETTINGS), ",", default="OMPI_*,OPAL_*")
    # Other launchers pass everything on. The library overrules options that would not; see pmpi/capture/launch.
    return env


def launch(command: list[str], env: Mapping[str, str]) -> int:
    """Run the command to its end, passing signals on, and return its exit status as a shell gives it."""
    watched = FORWARDED_SIGNALS | {signal.SIGCHLD}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, watched)
    try:
        # Python ignores these two signals for itself.
        child = os.posix_spawnp(command[0], command, env, setsigmask=mask, setsigdef=(signal.SIGPIPE, signal.SIGXFSZ))
    except (OSError, ValueError) as error:
        raise Error(f"cannot run '{command[0]}': {getattr(error, 'strerror', error)}") from None
    while True:
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code
        received = signal.sigwaitinfo(watched)
        # The terminal's signals, which have no sender, reach the command by themselves.
        if received.si_signo != signal.SIGCHLD and received.si_pid != 0:
            os.kill(child, received.si_signo)
