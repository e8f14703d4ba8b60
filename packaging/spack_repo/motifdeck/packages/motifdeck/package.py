from spack.package import depends_on, license, variant, version
from spack_repo.builtin.build_systems.python import PythonPackage


class Motifdeck(PythonPackage):
    """Record an MPI program, turn it into a short sanitised deck, and replay or simulate it anywhere."""

    # The clone that this file lies in.
    git = "file://" + __file__.rpartition("/packaging/")[0]

    license("BSD-3-Clause")
    version("develop", branch="main")

    variant("hdf5", default=False, description="Replay parallel HDF5")
    variant("otf2", default=True, description="Import and export OTF2")
    variant("simgrid", default=False, description="Predict run times with SimGrid")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.20:", type="build")
    depends_on("ninja", type="build")
    depends_on("tsl-robin-map", type="build")
    depends_on("py-scikit-build-core@0.11:", type="build")
    depends_on("py-pybind11@3.0:", type="build")

    depends_on("mpi")
    depends_on("zstd libs=shared,static")
    depends_on("hdf5+mpi", when="+hdf5")
    depends_on("otf2@3:", when="+otf2")
    depends_on("simgrid+smpi", when="+simgrid")

    depends_on("python@3.10:", type=("build", "link", "run"))
    depends_on("py-darshan@3.5:", type="run")
    depends_on("py-jinja2@3.1:", type="run")
    depends_on("py-matplotlib@3.8:", type="run")
    depends_on("py-numpy@1.26:", type="run")
    depends_on("py-pandas@2.2:", type="run")
    depends_on("py-rich@13:", type="run")
    depends_on("py-typer@0.16:", type="run")

    def setup_build_environment(self, env):
        env.set("MPICXX", self.spec["mpi"].mpicxx)
