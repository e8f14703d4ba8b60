"""The package works when it is installed away from the checkout."""

import os
import re
import site
import sys
from pathlib import Path

import pytest

from support import BIN, OPENMPI, ROOT, motifdeck, run

BUILD = {"MPICXX": "mpicxx.openmpi"}


def use(environment, folder):
    """Record, convert and replay with nothing of the checkout on the path."""
    path = [str(environment / "bin"), *(part for part in os.environ["PATH"].split(os.pathsep) if Path(part) != BIN)]
    away = {"cwd": folder, "env": {"PATH": os.pathsep.join(path)}}
    assert run("python", "-c", "import motifdeck; print(motifdeck.__file__)", **away).stdout.startswith(
        str(environment)
    )
    assert run("motifdeck", "lib", **away).stdout.startswith(str(environment))
    heat = OPENMPI.compile(ROOT / "examples/heat.c")
    run("motifdeck", "record", "-o", "trace", "--", *OPENMPI.launcher(2), heat, 40, 50, **away)
    run("motifdeck", "convert", "trace", "-o", "heat.deck", **away)
    run(*OPENMPI.launcher(2), "motifdeck-replay", "heat.deck", "--json", "replay.json", **away)
    assert "agree" in run("motifdeck", "compare", "trace", "replay.json", **away).stdout


def test_from_a_wheel(tmp_path):
    environment = tmp_path / "env"
    wheel = sorted((ROOT / "build/wheel").glob("motifdeck-*.whl"))
    assert wheel, "`make wheel` builds the wheel that this test installs"
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    # The dependencies are borrowed. A folder named in a .pth file has its own .pth files ignored, which keeps the
    # checkout's editable install out.
    (next(environment.glob("lib/python*/site-packages")) / "borrowed.pth").write_text(site.getsitepackages()[0])
    run(BIN / "pip", "--python", environment / "bin/python", "install", "--no-deps", "--ignore-installed", wheel[-1])
    use(environment, tmp_path)


@pytest.mark.slow
def test_from_a_git_url(tmp_path):
    environment = tmp_path / "env"
    run(sys.executable, "-m", "venv", environment)
    run(environment / "bin/pip", "install", f"git+file://{ROOT}", env=BUILD, timeout=1800)
    use(environment, tmp_path)


@pytest.mark.slow
def test_with_no_network(tmp_path):
    fetch, install = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/installing.md").read_text(), re.DOTALL)
    environment, clone = tmp_path / "env", tmp_path / "clone"
    offline = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
    if run(*offline, "true", status=None).returncode:
        pytest.skip("this machine allows no network namespace")
    run(sys.executable, "-m", "venv", environment)
    run("git", "clone", ROOT, clone)
    options = {"cwd": clone, "env": BUILD | {"PATH": f"{environment}/bin:{os.environ['PATH']}"}, "timeout": 1800}
    run("sh", "-ec", fetch, **options)
    run(*offline, "sh", "-ec", install, **options)
    use(environment, tmp_path)


def test_the_spack_package_needs_what_pip_does():
    recipe = (ROOT / "packaging/spack_repo/motifdeck/packages/motifdeck/package.py").read_text()
    needed = re.findall(r'"([a-z0-9-]+)>=([0-9.]+)"', (ROOT / "pyproject.toml").read_text())
    assert set(re.findall(r'"py-([a-z0-9-]+)@([0-9.]+):"', recipe)) == set(needed)


def test_help_and_version():
    assert motifdeck("--version").stdout.split()[1] == run(OPENMPI.replay, "--version").stdout.split()[1]
    assert "motifdeck record -o" in motifdeck("--help").stdout
    assert "No such command" in motifdeck("recrod", status=2).stderr


def test_the_demo():
    output = run(sys.executable, ROOT / "examples/demo.py", env=BUILD).stdout
    assert "[MOTIF] allreduce" in output
    assert "A and B agree" in output
