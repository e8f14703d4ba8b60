"""Which decks become Ember's own motifs, and that SST sends the same bytes for them as for a trace."""

import pytest

from export.export_support import JOBS, exported, needs_program
from support import run

NATIVE = {
    "halo3d grid=3,2,2 bytes=4800,3200,2400 gap=7us": "Halo3D pex=3 pey=2 pez=2 nx=2 ny=3 nz=4 fields_per_cell=400 "
    "datatype_width=1 doreduce=0 computetime=7000 iterations=1",
    "halo2d grid=4,3 bytes=700,30001 iterations=2": "Halo3D pex=4 pey=3 pez=1 nx=30001 ny=700 nz=1 fields_per_cell=1 "
    "datatype_width=1 doreduce=0 computetime=0 iterations=2",
    "halo3d grid=2,3,2 neighbors=all cells=10,18,14": "Halo3D26 pex=2 pey=3 pez=2 nx=5 ny=6 nz=7 fields_per_cell=8 "
    "datatype_width=1 doreduce=0 computetime=0 iterations=1",
    "sweep3d grid=4,3 blocks=2 bytes=500,300 time=3us": "Sweep3D pex=4 pey=3 nx=500 ny=300 nz=2 kba=1 "
    "fields_per_cell=1 datatype_width=1 computetime=3000 iterations=1",
    "allreduce bytes=80 gap=1us": "Allreduce count=10 compute=1000 iterations=1",
    "bcast bytes=80 root=3": "Bcast count=10 root=3 compute=0 iterations=1",
    "allgather bytes=12": "Allgather count=3 verify=0 compute=0 iterations=1",
    "alltoall bytes=777": "Alltoall bytes=777 compute=0 iterations=1",
    "barrier": "Barrier compute=0 iterations=1",
    "pingpong bytes=100 peer=7 iterations=3": "PingPong messageSize=100 rank2=7 iterations=3",
}


def motifs(folder, deck, ranks=12, **more):
    out, notes = exported(folder, deck, "ember", ranks=ranks, **more)
    lines = [line.removeprefix("[MOTIF] ") for line in (out / "jobs.load").read_text().splitlines()]
    return lines[lines.index("Init") + 1 : lines.index("Fini")], notes


@pytest.mark.parametrize("line", NATIVE)
def test_a_line_with_embers_traffic_is_its_motif(tmp_path, line):
    assert motifs(tmp_path, f"[MOTIF] {line}") == ([NATIVE[line]], "")


@pytest.mark.parametrize(
    "text",
    [
        "[MOTIF] halo3d grid=3,2,2 periodic=yes",
        "[MOTIF] halo3d grid=3,2,2 bytes=7,11,13",
        "[MOTIF] halo2d bytes=if(rank==5,1,2)",
        "[MOTIF] sweep3d octants=1",
        "[MOTIF] allreduce bytes=8 grid=4,3 along=0",
        "[MOTIF] allreduce bytes=4 type=int32",
        "[MOTIF] alltoall bytes=uniform(1,1000)",
        "[LOOP] 2000\n[MOTIF] alltoall bytes=if(i==1500,2,1) if=i>1498&&i<1502\n[END]",
        "[MOTIF] compute time=1ms imbalance=0.3\n[MOTIF] barrier",
        "[MOTIF] compute time=5s\n[MOTIF] barrier",
    ],
)
def test_anything_else_is_a_trace(tmp_path, text):
    found, notes = motifs(tmp_path, text)
    assert found == ["OTF2 tracePrefix=job0/traces.otf2 addCompute=1"]
    assert "job0 is a trace" in notes


def test_compute_goes_into_the_next_motif(tmp_path):
    deck = """[PARAMS] n=1
              [LOOP] n
                [MOTIF] barrier
                [EVERY] 2
                  [MOTIF] allreduce bytes=8 gap=3us
                [END]
                [MOTIF] compute time=10us
              [END]"""
    found, _ = motifs(tmp_path, deck, params={"n": "5"}, platform={"compute_speed": 2})
    barrier, allreduce = "Barrier compute=5000 iterations=1", "Allreduce count=1 compute=1500 iterations=1"
    assert found == [
        "Barrier compute=0 iterations=1",
        barrier,
        allreduce,
        barrier,
        barrier,
        allreduce,
        barrier,
        barrier,
    ]


def test_a_little_noise_becomes_its_mean_and_is_reported(tmp_path):
    [motif], notes = motifs(tmp_path, "[MOTIF] compute time=normal(1ms,20us)\n[MOTIF] barrier")
    assert int(motif.split()[1].removeprefix("compute=")) == pytest.approx(1e6, rel=0.005)
    assert "replaced by their means" in notes


def test_overlapped_compute_goes_first_and_is_reported(tmp_path):
    [motif], notes = motifs(tmp_path, "[MOTIF] halo2d overlap=20us")
    assert "computetime=20000" in motif
    assert "20 us of compute among the messages of line 1" in notes


def test_the_export_is_small_at_any_scale(tmp_path):
    deck = "[LOOP] 1e9\n[MOTIF] compute time=1ms\n[MOTIF] halo3d\n[MOTIF] allreduce bytes=8\n[END]"
    out, _ = exported(tmp_path, deck, "ember", {"ranks_per_node": 64}, ranks=2**17)
    assert sum(path.stat().st_size for path in out.iterdir()) < 4000
    assert "doreduce=1 computetime=1000000 iterations=1000000000" in (out / "model.py").read_text()


def test_the_load_file_gives_idle_nodes_to_a_job(tmp_path):
    lines = (exported(tmp_path, JOBS, "ember")[0] / "jobs.load").read_text().splitlines()
    assert lines[1:4] == ["[JOB_ID] 0", "[NID_LIST] 6,4,0-1", "[NUM_CORES] 2"]
    assert lines[-3:] == ["[NID_LIST] 5,7,12-19,21-31", "[NUM_CORES] 1", "[MOTIF] Null"]


@needs_program("sst")
def test_sst_sends_the_same_bits_on_every_port_for_motifs_and_for_a_trace(tmp_path):
    def bits(trace):
        deck = "".join(f"[MOTIF] {line}\n" for line in NATIVE)
        out, notes = exported(tmp_path, deck, "ember", ranks=12, options={"trace": trace})
        assert ("is a trace" in notes) == trace
        with (out / "model.py").open("a") as model:
            model.write('import sst\nsst.setStatisticLoadLevel(9)\nsst.setStatisticOutput("sst.statOutputConsole")\n')
            model.write('sst.enableStatisticForComponentType("merlin.hr_router", "send_bit_count")\n')
        lines = run(out / "run.sh").stdout.splitlines()
        return {
            line.split()[0]: line.split("Sum.u64 = ")[1].split(";")[0] for line in lines if "send_bit_count" in line
        }

    native = bits(False)
    assert len(set(native.values())) > 4
    assert native == bits(True)
