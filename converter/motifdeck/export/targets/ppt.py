"""A Python 2 program for LANL's Performance Prediction Toolkit, and the lists of actions that it plays.

Its fat trees have a power of two of ports, so a taper slows the links between switches.
"""

from itertools import count
from pathlib import Path
from pprint import pformat

from motifdeck.export.costs import unset_costs
from motifdeck.export.lowering import Abilities, losses, lower_all, rounds_run
from motifdeck.export.request import Outcome, Request, write_simulator_script
from motifdeck.export.traffic import require_static
from motifdeck.network.layout import Layout
from motifdeck.network.topology import Dragonfly, FatTree, HyperX
from motifdeck_deck import Error
from motifdeck_native import exporters

PROGRAM = '''\
# Each rank plays its file in ranks/. Python 2 only, as PPT is.
from ppt import *

INTERCONNECT = {interconnect}
NODES = [int(node) for node in open("nodes.txt")]
JOB_RANKS = {job_ranks}
ends = {{}}


def actions(rank):
    """Reads in pieces, so that no file stays open."""
    at = 0
    while True:
        with open("ranks/%d.txt" % rank) as file:
            file.seek(at)
            lines = file.readlines(65536)
        if not lines:
            return
        at += sum(map(len, lines))
        for line in lines:
            words = line.split()
            yield words[1], [int(word) for word in words[2:]]


def play(world):
    rank = mpi_comm_rank(world)
    requests = {{}}
    for action, args in actions(rank):
        if action == "compute":
            mpi_ext_sleep(args[0] * 1e-9, world)
        elif action in ("send", "isend", "recv", "irecv"):
            peer, tag, size = args[:3]
            if action.endswith("send"):
                # PPT stalls on an empty message.
                key, request = (rank, peer, tag), mpi_isend(peer, None, max(size, 1), world, "t%d" % tag)
            else:
                key, request = (peer, rank, tag), mpi_irecv(world, peer, "t%d" % tag)
            if action.startswith("i"):
                requests.setdefault(key, []).append(request)
            else:
                finish(request)
        elif action == "wait":
            finish(requests[tuple(args)].pop(0))
    ends[rank] = mpi_wtime(world)
    mpi_finalize(world)


def finish(request):
    mpi_wait(request)
    if request["status"] != "success":
        raise Exception("a message was lost")


model = {{"model_name": "deck", "sim_time": 1e9, "use_mpi": False, "host_type": "Host", "debug_options": set(),
         "load_libraries": set(["mpi"]), "mpiopt": {mpi}}}
model.update(INTERCONNECT)
cluster = Cluster(model)
cluster.start_mpi(NODES, play)
cluster.run()

if len(ends) == len(NODES):
    first = 0
    for job, ranks in enumerate(JOB_RANKS):
        print("job%d finished at %.9f s" % (job, max(ends[rank] for rank in range(first, first + ranks))))
        first += ranks
'''


def _interconnect(layout: Layout) -> tuple[dict[str, object], list[str]]:
    platform, network = layout.platform, layout.network
    bits_per_s, node_bits_per_s, delay_s = (
        8 * platform.bandwidth,
        8 * platform.node_link_bandwidth,
        platform.latency / 1e9,
    )
    # With room for any burst, no packet is dropped and none needs sending again.
    shared = {"bufsz": 1e18, "mem_bufsz": 1e18, "mem_bandwidth": 8 * platform.node_bandwidth}
    settings: dict[str, object] = shared | {"mem_delay": platform.node_latency / 1e9}
    notes = []
    if isinstance(network, FatTree):
        half = max(2, 1 << (network.downs[0] - 1).bit_length())
        levels = next(levels for levels in count(2) if 2 * half**levels >= network.nodes)
        settings |= {"num_ports_per_switch": 2 * half, "num_levels": levels, "switch_link_dups": 1}
        settings |= {"route_method": "multiple_lid_nca", "host_link_bdw": node_bits_per_s, "host_link_delay": delay_s}
        for way in ("up", "down"):
            settings |= {f"switch_link_{way}_bdw": bits_per_s / network.taper, f"switch_link_{way}_delay": delay_s}
        notes.append(
            f"PPT builds only full fat trees: this one has {levels} levels of {2 * half}-port switches"
            + (f", with links between them {network.taper:g} times slower." if network.taper != 1 else ".")
        )
    elif isinstance(network, Dragonfly):
        links = -(-(network.groups - 1) // network.routers_per_group)
        settings |= {
            "num_groups": network.groups,
            "num_switches_per_group": network.routers_per_group,
            "num_hosts_per_switch": network.nodes_per_router,
            "num_ports_per_host": 1,
            "num_inter_links_per_switch": links,
            "num_intra_links_per_switch": network.routers_per_group - 1,
            "inter_link_dups": network.links_between_groups,
            "intra_link_dups": 1,
            "inter_group_topology": "consecutive",
            "intra_group_topology": "all_to_all",
            "route_method": "minimal",
        }
        for kind in ("inter_group", "intra_group", "switch_host"):
            settings |= {f"{kind}_bdw": bits_per_s, f"{kind}_delay": delay_s}
        settings["switch_host_bdw"] = node_bits_per_s
    elif isinstance(network, HyperX):
        raise Error("PPT has no HyperX; export to ember, tracer, codes or simgrid")
    else:
        settings |= {"dims": network.axes, "attached_hosts_per_switch": 1, "bdws": (bits_per_s,) * len(network.axes)}
        settings |= {"dups": (1,) * len(network.axes)}
        settings |= {"bdwh": node_bits_per_s, "switch_link_delay": delay_s, "host_link_delay": delay_s}
    return {"intercon_type": network.name.capitalize(), network.name: settings}, notes


def write(request: Request, folder: Path) -> Outcome:
    layout = request.layout
    require_static(request, "PPT")
    interconnect, notes = _interconnect(layout)
    notes += ["PPT gives the storage nodes the same links as the rest."] * bool(layout.platform.storage_bandwidth)
    jobs = lower_all(request, Abilities(), 35, folder)
    (folder / "ranks").mkdir()
    exporters.write_actions(exporters.side_by_side(jobs), f"{folder}/ranks/", request.progress)
    (folder / "nodes.txt").write_text("".join(f"{seat.node}\n" for seat in request.seats))
    mpi = {"min_pktsz": 0, "max_pktsz": 8192, "resend_intv": 1e6, "call_time": 0}
    (folder / "model.py").write_text(
        PROGRAM.format(interconnect=pformat(interconnect), job_ranks=[job.ranks for job in jobs], mpi=mpi)
    )
    write_simulator_script(
        folder / "run.sh",
        ["python2"],
        "# PYTHONPATH must name the folder that holds PPT's ppt.py.\npython2 model.py",
        "grep -q '^job0 finished' output.log",
    )
    return Outcome(losses(jobs) + rounds_run(request) + notes + unset_costs(layout.platform, "PPT"), simulator="ppt")
