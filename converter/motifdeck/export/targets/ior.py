"""IOR command lines for a deck's I/O.

stdio becomes POSIX, M files become a file for each rank, sizes are multiples of 8 bytes, and the compute between
repeats is whole seconds. A read's input is written first. Messages and metadata calls are lost.
"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from motifdeck.export.io_phases import IoPhase, write_benchmark
from motifdeck.export.request import Outcome, Request

# IOR moves whole 64-bit words.
_WORD_BYTES = 8
_GAPS = {
    "stdio": "IOR has no stdio interface: {:,} bytes go through POSIX.",
    "groups": "IOR cannot share a file among some ranks only: {:,} bytes go to a file for each rank.",
    "rounded": "IOR moves the same whole transfers on every rank: the volume is off by {:,} bytes.",
    "compute": "IOR pauses in whole seconds and not within a phase: the compute time is off by {:,} ms or more.",
    "inputs": "IOR reads only what it has written: run.sh first writes {:,} bytes of input.",
    "random": "IOR has no random order in collective calls: {:,} bytes move in sequence.",
}


def _commands(phases: list[IoPhase], prefix: str, amounts: Counter[str]) -> Iterator[str]:
    written: dict[int, tuple[object, ...]] = {}
    for phase in phases:
        moved = phase.bytes * phase.repeats
        transfer = max(1, round(phase.transfer_bytes / _WORD_BYTES)) * _WORD_BYTES
        transfers = max(1, round(phase.bytes / phase.ranks / transfer))
        shared = phase.files == 1 and phase.ranks > 1
        segments = min(phase.stretches, transfers) if shared and not phase.random else 1
        block = round(transfers / segments) * transfer
        api = {"mpiio": "MPIIO", "hdf5": "HDF5"}.get(phase.api, "POSIX")
        volume = block * segments * phase.ranks
        amounts["stdio"] += moved * (phase.api == "stdio")
        amounts["groups"] += moved * (1 < phase.files < phase.ranks)
        amounts["rounded"] += abs(volume * phase.repeats - moved)
        amounts["random"] += moved * (phase.random and phase.collective)
        amounts["compute"] += round(abs(phase.pause_s - round(phase.pause_s)) * phase.repeats * 1000)
        launch = f"$MPIEXEC -n {phase.ranks} ior -a {api}" + " -F" * (not shared) + " -c" * phase.collective
        launch += f' -t {transfer} -b {block} -s {segments} -k -o "{prefix}-file{phase.first_file}"'
        shape = (api, phase.ranks, shared, volume, block if api == "HDF5" else 0)
        if not phase.writes and written.get(phase.first_file) != shape:
            amounts["inputs"] += volume
            yield f"{launch} -w > /dev/null"
        written[phase.first_file] = shape
        options = [
            "-w" if phase.writes else "-r",
            "-z" * (phase.random and not phase.collective),
            {"yes": "-e", "each": "-Y"}.get(phase.sync, ""),
            f"-i {phase.repeats}" * (phase.repeats > 1),
            f"-d {round(phase.pause_s)}" * (round(phase.pause_s) > 0),
        ]
        yield " ".join([launch, *filter(None, options)])


def write(request: Request, folder: Path) -> Outcome:
    return write_benchmark(request, folder, "IOR", _commands, _GAPS)
