"""The files in a log that are not the program's data.

Beside the standard streams and Open MPI's scratch files, they are those that motifdeck, Score-P, EZTrace, DUMPI, TAU,
mpiP, HPCToolkit, Extrae and Caliper write, known by their names.
"""

import re
from collections.abc import Mapping

# The standard streams, and the files that Open MPI makes for itself.
_RUNTIME = re.compile(r"<STD(IN|OUT|ERR)>|heatmap:.*|.*\.locktest\.\d+|.*_cid-[-\d]+\.sm")
_TRACERS = {
    "motifdeck": r"(rank-\d+|node-[0-9a-f]{16})\.(trace|open)",
    "OTF2": r"[^/]+\.otf2|(traces|eztrace_log)(\.def|/\d+\.(evt|def|snap))",
    "Score-P": r"scorep[-.][^/]*/(MANIFEST\.md|scorep\.(cfg|filter))|[^/]+\.cubex",
    "DUMPI": r"[^/]*-\d{4}(\.\d\d){5}(-\d{4,}\.bin|\.meta)",
    "Darshan": r"[^/]+\.darshan(_partial)?",
    "TAU": r"profile(\.\d+){3}|tautrace(\.\d+){3}\.trc|events\.\d+\.edf",
    "mpiP": r"[^/]+\.mpiP",
    "HPCToolkit": r"[^/]+\.hpc(run|trace)",
    "Extrae": r"[^/]+\.mpits?",
    "Caliper": r"[^/]+\.cali",
}
_TRACER_FILE = re.compile(rf"(?:^|/)(?:{'|'.join(_TRACERS.values())})$")
_OTF2_PART = re.compile(r"(.*)(?:/\d+\.(?:evt|def|snap)|(?<!\d)\.def)")


def runtime_files(names: Mapping[int, str]) -> set[int]:
    return {file for file, name in names.items() if _RUNTIME.fullmatch(name)}


def tracer_files(names: Mapping[int, str]) -> set[int]:
    """Those that are named as a tracer's or profiler's output, or that lie in an OTF2 archive of any name."""
    archives = {name.removesuffix(".otf2") for name in names.values() if name.endswith(".otf2")}
    return {
        file
        for file, name in names.items()
        if _TRACER_FILE.search(name) or (archives and (part := _OTF2_PART.fullmatch(name)) and part[1] in archives)
    }
