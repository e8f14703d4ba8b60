from spack.package import depends_on, license, version
from spack_repo.builtin.build_systems.cmake import CMakePackage


class TslRobinMap(CMakePackage):
    """A header-only hash map, which motifdeck's converter is built with."""

    homepage = "https://github.com/Tessil/robin-map"
    git = "https://github.com/Tessil/robin-map.git"

    license("MIT")
    version("1.2.1", tag="v1.2.1", commit="d37a41003bfbc7e12e34601f93c18ca2ff6d7c07")

    depends_on("cxx", type="build")
