"""OTF2 archives, a job list and mapping files for TraceR.

TraceR matches a pair's nth send with its nth receive, so a receive is posted early where the orders differ.
"""

from array import array
from pathlib import Path

from motifdeck.export.lowering import INT_BYTES, Abilities, losses, lower_all, rounds_run
from motifdeck.export.modelnet import SYNC, TRACER, check_layout, write_network
from motifdeck.export.request import LAUNCH, Outcome, Request, write_simulator_script
from motifdeck_native import exporters

CAN = Abilities(self_messages=False, max_bytes=INT_BYTES)
PROGRAMS = ["traceR"]


def write(request: Request, folder: Path) -> Outcome:
    check_layout(request.layout)
    jobs = lower_all(request, CAN, 35, folder)
    slots, notes = write_network(request, jobs, folder, TRACER)
    job_list = ["global.map", str(len(jobs))]
    global_map = array("i")
    for index, (job, events, own) in enumerate(zip(request.jobs, jobs, slots, strict=True)):
        ordered = exporters.with_receives_in_send_order(events, request.progress)
        exporters.write_otf2(ordered, str(folder / job.label), job.ranks_per_node, 0, 0, request.progress)
        (folder / f"{job.label}.map").write_bytes(array("i", own).tobytes())
        global_map.extend(number for rank, slot in enumerate(own) for number in (slot, rank, index))
        job_list.append(f"{job.label}/traces.otf2 {job.label}.map {events.ranks} 1")
    (folder / "global.map").write_bytes(global_map.tobytes())
    (folder / "jobs.cfg").write_text("\n".join(job_list) + "\n")
    write_simulator_script(
        folder / "run.sh",
        PROGRAMS,
        f'rm -rf links\n{LAUNCH} traceR \\\n    {SYNC} --lp-io-dir=links "$@" -- net.conf jobs.cfg',
        f"grep -q 'Job {len(jobs) - 1} Time' output.log && ! grep -q 'not done count' output.log",
    )
    return Outcome(losses(jobs) + rounds_run(request) + notes, simulator="tracer")
