"""The recorder reaches ranks on other hosts, whatever the launch line says."""

import os
import re
import shutil
from pathlib import Path

import pytest

from capture.capturing import helper, source
from motifdeck.formats.trace import steps
from support import BIN, MPICH, on_testbed, run


def test_open_mpi_on_several_hosts(tmp_path):
    ring, tool = helper("ring.c"), helper("other_tool.c", "-shared", "-fPIC")
    (tmp_path / "mine.conf").write_text(f"--mca coll_tuned_priority 30\n-x LD_PRELOAD={tool}\n")
    script = f"""
        set -e
        mpirun.openmpi --host node0:2,node1:2 -x LD_PRELOAD={tool} -n 4 {ring} 1
        mpirun.openmpi --tune mine.conf -n 2 {ring} 2
        export LD_PRELOAD={tool}
        mpirun.openmpi -n 2 {ring} 3
    """
    result = on_testbed(2, "1gbit", BIN / "motifdeck", "record", "-o", "t", "--", "sh", "-c", script, cwd=tmp_path)
    assert re.findall(r"the tool saw (\d) sends", result.stdout) == list("22223344")
    found = steps(tmp_path / "t")
    assert [(step.ranks, source(step.path).complete) for step in found] == [(4, True), (2, True), (2, True)]
    # Files follow the nodes.
    assert (len(list(found[0].path.iterdir())), source(found[0].path).ranks_per_node) == (2, 2)


def test_a_host_that_does_not_see_the_folder(tmp_path):
    hide = '[ "$(hostname)" = node0 ] || mount -t tmpfs none t; exec "$@"'
    launch = ["mpirun.openmpi", "-n", 2, "unshare", "--mount", "sh", "-c", hide, "sh", helper("ring.c"), 5]
    result = on_testbed(2, "1gbit", BIN / "motifdeck", "record", "-o", "t", "--", *launch, cwd=tmp_path, status=1)
    assert "sum " in result.stdout
    assert f"lacks ranks 1 of 2: either the hosts of those ranks do not see {tmp_path}/t" in result.stderr


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("slurmctld") or os.geteuid() != 0, reason="needs root and Debian's Slurm")
def test_srun(tmp_path):
    srun = "srun --mpi=pmi2 -n 2 --overcommit"
    ring = helper("ring.c", mpi=MPICH)
    script = f"""
        set -e
        {srun} {ring} 1
        SRUN_EXPORT_ENV=NONE {srun} {ring} 2
        SLURM_EXPORT_ENV=HOME {srun} {ring} 3
        {srun} --export=NONE {ring} 4
        {srun} --export ALL,LD_PRELOAD=libm.so.6 {ring} 5
    """
    settings = [f"LD_PRELOAD={MPICH.build}/lib/libmotifdeck.so", f"MOTIFDECK_OUT={tmp_path}/t"]
    slurm = Path(__file__).parent / "helpers/with_slurm"
    run(
        slurm,
        tmp_path,
        "salloc",
        "-n",
        2,
        "--overcommit",
        "env",
        *settings,
        "sh",
        "-c",
        script,
        cwd=tmp_path,
        timeout=300,
    )
    found = steps(tmp_path / "t")
    assert [step.launch for step in found] == [f"srun 1.{number}" for number in range(5)]
    assert all(source(step.path).complete for step in found)
