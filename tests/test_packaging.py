import ast
import os
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
SOURCES = [
    path
    for folder in ("conf", "core", "data", "model", "modes")
    for path in (ROOT / folder).rglob("*")
    if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder into which pip has built and installed the wheel alone."""
    target = tmp_path_factory.mktemp("site")
    offline = "--no-index", "--no-deps", "--no-build-isolation", "--no-compile"
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", *offline, "--target", target, ROOT], check=True)
    return target


def test_the_wheel_holds_every_source_file_in_one_package(site):
    assert {path.name for path in site.iterdir() if path.suffix != ".dist-info"} == {"bin", "kmcast"}
    installed = {path.relative_to(site / "kmcast") for path in (site / "kmcast").rglob("*") if path.is_file()}
    assert installed == {Path("__init__.py"), *(path.relative_to(ROOT) for path in SOURCES)}


def test_the_installed_command_runs_outside_the_checkout(site, tmp_path):
    def python(*arguments):
        environment = {**os.environ, "PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.check_output([sys.executable, *arguments], cwd=tmp_path, env=environment, text=True)

    assert python("-c", "import kmcast.core; print(kmcast.core.__file__)").startswith(str(site))
    python(site / "bin" / "kmcast", "mode=simulate", "experiment=demo", "simulate.samples=2", "output_dir=here")
    assert (tmp_path / "here" / "data" / "fine.nc").is_file()


def test_every_imported_library_is_a_declared_dependency():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [line for extra in ("cpu", "gpu", "grib") for line in project["optional-dependencies"][extra]]
    declared = {canonicalize_name(Requirement(line).name) for line in project["dependencies"] + extras}
    nodes = [node for path in SOURCES if path.suffix == ".py" for node in ast.walk(ast.parse(path.read_bytes()))]
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    providers = packages_distributions()
    libraries = {module.split(".")[0] for module in modules} - sys.stdlib_module_names
    assert {
        name for name in libraries if declared.isdisjoint(map(canonicalize_name, providers.get(name, [name])))
    } == set()
