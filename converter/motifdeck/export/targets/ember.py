"""A Python model and a load file for SST's Ember."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from motifdeck.export.ember_plan import NoEmberMotif, Plan, Repeat, plan_job
from motifdeck.export.lowering import INT_BYTES, Abilities, losses, lower, state_size
from motifdeck.export.request import Outcome, PlacedJob, Request, write_simulator_script
from motifdeck.network.topology import Dragonfly, FatTree, Network
from motifdeck_deck import Source
from motifdeck_native import exporters

COLLECTIVES = ("barrier", "bcast", "reduce", "allreduce", "allgather", "alltoall")
MOST_LOAD_FILE_MOTIFS = 100_000

MODEL = """\
from sst.merlin.base import *
from sst.merlin.interface import *
from sst.merlin.topology import *
from sst.ember import *

PlatformDefinition.setCurrentPlatform("firefly-defaults")
BANDWIDTH = "{bandwidth}"

{topology}
topology.link_latency = "{latency}"
router = hr_router()
router.link_bw = router.xbar_bw = BANDWIDTH
router.flit_size = "64B"
router.num_vns = 1
router.input_latency = router.output_latency = "0ns"
router.input_buf_size = router.output_buf_size = "64KiB"
topology.router = router
system = System()
system.setTopology(topology)
free = list(range(topology.getNumNodes()))


def add_job(job_id, node_ranges, ranks_per_node, motifs):
    nodes = [node for first, last in node_ranges for node in range(first, last + 1)]
    job = EmberMPIJob(job_id, len(nodes), numCores=ranks_per_node)
    job.network_interface = ReorderLinkControl()
    job.network_interface.link_bw = BANDWIDTH
    job.network_interface.input_buf_size = job.network_interface.output_buf_size = "64KiB"
    job.os.ctrl.shortMsgLength = {eager_bytes}
    job.os.ctrl.pqs.maxUnexpectedMsg = 1000000
    job.ember.verbose = 0
    for motif in ["Init"] + motifs + ["Fini"]:
        job.addMotif(motif)
    job.enableMotifLog("motifs")
    # Merlin counts among the nodes that are still free.
    place = dict(zip(free, range(len(free))))
    system.allocateNodes(job, "indexed", [place[node] for node in nodes])
    free[:] = sorted(set(free) - set(nodes))


{jobs}
system.build()
"""


def _shape(network: Network) -> str:
    """Merlin builds nothing for a fat tree of one switch, so that gets an idle one above it."""
    return network.shape + (",1:1" if isinstance(network, FatTree) and not network.ups else "")


def _topology(network: Network) -> str:
    settings: dict[str, object]
    if isinstance(network, FatTree):
        kind, settings = "topoFatTree", {"shape": _shape(network)}
    elif isinstance(network, Dragonfly):
        kind = "topoDragonFly"
        settings = {
            "hosts_per_router": network.nodes_per_router,
            "routers_per_group": network.routers_per_group,
            "intergroup_links": network.links_between_groups,
            "num_groups": network.groups,
            "algorithm": "minimal",
        }
    else:
        width = "x".join("1" * len(network.axes))
        kind, settings = "topoTorus", {"shape": network.shape, "width": width, "local_ports": 1}
    return "\n".join([f"topology = {kind}()", *(f"topology.{key} = {value!r}" for key, value in settings.items())])


def _ranges(nodes: Iterable[int]) -> list[tuple[int, int]]:
    runs = ([node for _, node in run] for _, run in groupby(enumerate(nodes), lambda each: each[1] - each[0]))
    return [(run[0], run[-1]) for run in runs]


def _as_python(plan: Plan) -> str:
    items = (
        f"({_as_python(item.body)}) * {item.times}" if isinstance(item, Repeat) else f'["{item}"]' for item in plan
    )
    return "\n        + ".join(items) or "[]"


def _length(plan: Plan) -> int:
    return sum(item.times * _length(item.body) if isinstance(item, Repeat) else 1 for item in plan)


def _unrolled(plan: Plan) -> Iterator[str]:
    for item in plan:
        if isinstance(item, Repeat):
            yield from list(_unrolled(item.body)) * item.times
        else:
            yield str(item)


def _load_file(request: Request, plans: list[Plan]) -> str:
    jobs = [
        (job.allocation.nodes, job.allocation.ranks_per_node, ["Init", *_unrolled(plan), "Fini"])
        for job, plan in zip(request.jobs, plans, strict=True)
    ]
    if idle := sorted(set(range(request.layout.network.nodes)).difference(*(nodes for nodes, _, _ in jobs))):
        jobs.append((idle, 1, ["Null"]))
    lines = []
    for index, (nodes, per_node, motifs) in enumerate(jobs):
        listed = ",".join(str(first) if first == last else f"{first}-{last}" for first, last in _ranges(nodes))
        lines += [f"[JOB_ID] {index}", f"[NID_LIST] {listed}", f"[NUM_CORES] {per_node}"]
        lines += [f"[MOTIF] {motif}" for motif in motifs]
    return "\n".join(lines) + "\n"


def _seats(job: PlacedJob) -> int:
    """Ember fills every node of a job."""
    return len(job.allocation.nodes) * job.allocation.ranks_per_node


def _write_trace(request: Request, job: PlacedJob, folder: Path) -> Source:
    # Ranks that only fill the last node would have to join Ember's collectives.
    collectives = COLLECTIVES if _seats(job) == job.source.ranks else ()
    can = Abilities(collectives, self_messages=False, max_bytes=INT_BYTES)
    state_size(request, [job], can, 35, folder)
    events = lower(request, job, can)
    blocking = exporters.with_blocking_receives(events, request.layout.platform.eager_limit, request.progress)
    seated = exporters.side_by_side([blocking], _seats(job))
    exporters.write_otf2(
        seated, str(folder / job.label), "ember", job.allocation.ranks_per_node, 0, 1, request.progress
    )
    return events


def write(request: Request, folder: Path) -> Outcome:
    platform, network = request.layout.platform, request.layout.network
    plans: list[Plan] = []
    traced, notes = [], []
    for index, job in enumerate(request.jobs):
        try:
            if request.options.trace:
                raise NoEmberMotif("--trace asks for it")
            if _seats(job) != job.source.ranks:
                raise NoEmberMotif("it leaves part of a node idle")
            plan, changes = plan_job(request, index)
            notes += [f"{job.label}: {change}" for change in changes]
        except NoEmberMotif as reason:
            traced.append(_write_trace(request, job, folder))
            plan = [f"OTF2 tracePrefix={job.label}/traces.otf2 addCompute=1"]
            notes.append(f"{job.label} is a trace, for an SST built with OTF2, as {reason}.")
        plans.append(plan)

    jobs = "".join(
        f"add_job({index}, {_ranges(job.allocation.nodes)}, {job.allocation.ranks_per_node},\n"
        f"        {_as_python(plan)})\n"
        for index, (job, plan) in enumerate(zip(request.jobs, plans, strict=True))
    )
    bandwidth = f"{platform.bandwidth:.0f}B/s"
    (folder / "model.py").write_text(
        MODEL.format(
            bandwidth=bandwidth,
            latency=f"{platform.latency:.3f}ns",
            topology=_topology(network),
            eager_bytes=platform.eager_limit,
            jobs=jobs,
        )
    )
    if (motifs := sum(map(_length, plans))) <= MOST_LOAD_FILE_MOTIFS:
        usage = f"# sst emberLoad.py -- --topo={network.name} --shape={_shape(network)} --netBW={bandwidth}"
        usage += f" --param=network:xbar_bw={bandwidth} --param=network:link_lat={platform.latency:.3f}ns"
        (folder / "jobs.load").write_text(f"{usage} --loadFile=jobs.load\n{_load_file(request, plans)}")
    else:
        notes.append(f"There is no load file, which has no loops and would need {motifs:,} lines.")
    write_simulator_script(
        folder / "run.sh",
        ["sst"],
        'ulimit -n "$(ulimit -H -n)" || true # a trace keeps a file open for each rank\n'
        'rm -f motifs.log\nsst "$@" model.py',
        f"[ \"$(grep -c ' Fini ' motifs.log)\" = {sum(map(_seats, request.jobs))} ]",
    )
    return Outcome(losses(request, traced) + notes)
