"""MACSio command lines for a deck's writes.

It always uses HDF5, as MIF for several files and SIF for one, with nominal sizes. Reads, messages, metadata calls, and
collective, random and synced access are lost.
"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from motifdeck.export.io_phases import IoPhase, write_benchmark
from motifdeck.export.request import Outcome, Request

_GAPS = {
    "reads": "MACSio reads only its own dumps: {:,} bytes of reads are left out.",
    "api": "MACSio writes through HDF5 here: {:,} bytes change their interface.",
    "order": "MACSio chooses the offsets itself: the strides or random order of {:,} bytes are lost.",
    "sync": "MACSio has no option to sync: {:,} bytes are not synced.",
    "nominal": "MACSio's sizes are nominal: it writes about {:,} bytes, and its own metadata.",
}


def _commands(phases: list[IoPhase], prefix: str, amounts: Counter[str]) -> Iterator[str]:
    for number, phase in enumerate(phases, 1):
        moved = phase.bytes * phase.repeats
        if not phase.writes:
            amounts["reads"] += moved
            continue
        amounts["nominal"] += moved
        amounts["api"] += moved * (phase.api != "hdf5")
        amounts["order"] += moved * (phase.stretches > 1)
        amounts["sync"] += moved * (phase.sync != "no")
        mode = "SIF 1" if phase.files == 1 and phase.ranks > 1 else f"MIF {phase.files}"
        parts = phase.bytes / phase.ranks / phase.transfer_bytes
        # MACSio also puts its logs in the folder that it runs in.
        yield f'mkdir "{prefix}-phase{number}"'
        yield (
            f'(cd "{prefix}-phase{number}" && $MPIEXEC -n {phase.ranks} macsio --interface hdf5'
            f" --parallel_file_mode {mode} --part_size {phase.transfer_bytes} --avg_num_parts {parts:.10g}"
            f" --vars_per_part 1 --num_dumps {phase.repeats} --compute_time {phase.pause_s:.6g})"
        )


def write(request: Request, folder: Path) -> Outcome:
    return write_benchmark(request, folder, "MACSio", _commands, _GAPS)
