"""DUMPI traces, with workload and allocation files, for the MPI replay of CODES.

CODES adds 3.5 us to each message (less one link's latency, but for a dragonfly) and 0.55 ns to each eager byte, and a
long message is three.
"""

from itertools import chain
from pathlib import Path

from motifdeck.export.lowering import INT_BYTES, Abilities, losses, lower_all, rounds_run
from motifdeck.export.modelnet import CODES, SYNC, check_layout, write_network
from motifdeck.export.request import LAUNCH, Outcome, Request, write_simulator_script
from motifdeck.network.topology import Dragonfly
from motifdeck_native import exporters

CAN = Abilities(max_bytes=INT_BYTES)
PROGRAMS = ["model-net-mpi-replay"]


def write(request: Request, folder: Path) -> Outcome:
    check_layout(request.layout)
    jobs = lower_all(request, CAN, 45, folder)
    slots, notes = write_network(request, jobs, folder, CODES)
    traces = {job.label: events for job, events in zip(request.jobs, jobs, strict=True)}
    workload = "--workload_conf_file=workloads.conf"
    # On its other networks, CODES crashes when the last job of a workload file ends.
    if not isinstance(request.layout.network, Dragonfly):
        traces, slots = {"job0": exporters.side_by_side(jobs)}, [list(chain(*slots))]
        workload = f"--workload_file=job0/rank- --num_net_traces={len(slots[0])}"
    for label, events in traces.items():
        (folder / label).mkdir()
        exporters.write_dumpi(events, str(folder / label / "rank-"), request.progress)
    (folder / "workloads.conf").write_text("".join(f"{run.ranks} {label}/rank- 0 0\n" for label, run in traces.items()))
    (folder / "allocation.conf").write_text("".join(" ".join(map(str, own)) + "\n" for own in slots))
    write_simulator_script(
        folder / "run.sh",
        PROGRAMS,
        "rm -rf iteration-logs links\n"
        f"{LAUNCH} model-net-mpi-replay \\\n"
        f"    {SYNC} --lp-io-dir=links --workload_type=dumpi \\\n"
        f"    {workload} --alloc_file=allocation.conf \\\n"
        f'    --eager_threshold={request.layout.platform.eager_limit} "$@" -- net.conf',
        f"[ \"$(grep -c '^Network node .* finished at' output.log)\" = {sum(map(len, slots))} ]",
    )
    return Outcome(losses(jobs) + rounds_run(request) + notes, simulator="codes")
