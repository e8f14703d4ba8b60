"""OTF2 archives, a job list and mapping files for TraceR."""

from array import array
from pathlib import Path

from motifdeck.export.lowering import INT_BYTES, Abilities, losses, lower_all
from motifdeck.export.modelnet import write_network
from motifdeck.export.request import Outcome, Request, write_simulator_script
from motifdeck_native import exporters

COLLECTIVES = ("barrier", "bcast", "reduce", "allreduce", "allgather", "alltoall")


def write(request: Request, folder: Path) -> Outcome:
    slots, notes = write_network(request.layout, folder, "server", request.options.scheduler)
    can = Abilities(COLLECTIVES, communicators=True, self_messages=False, max_bytes=INT_BYTES)
    jobs = lower_all(request, can, 35, folder)
    job_list = ["global.map", str(len(jobs))]
    global_map = array("i")
    for index, (job, events, own) in enumerate(zip(request.jobs, jobs, slots, strict=True)):
        ordered = exporters.with_receives_in_send_order(events, request.progress)
        per_node = job.allocation.ranks_per_node
        exporters.write_otf2(ordered, str(folder / job.label), "tracer", per_node, 0, 1, request.progress)
        (folder / f"{job.label}.map").write_bytes(array("i", own).tobytes())
        global_map.extend(number for rank, slot in enumerate(own) for number in (slot, rank, index))
        job_list.append(f"{job.label}/traces.otf2 {job.label}.map {events.ranks} 1")
    (folder / "global.map").write_bytes(global_map.tobytes())
    (folder / "jobs.cfg").write_text("\n".join(job_list) + "\n")
    write_simulator_script(
        folder / "run.sh",
        ["traceR"],
        'traceR --sync=1 --extramem="${EVENTS:-100000}" "$@" -- net.conf jobs.cfg',
        f"grep -q 'Job {len(jobs) - 1} Time' output.log && ! grep -q 'not done count' output.log",
    )
    return Outcome(losses(request, jobs) + notes)
