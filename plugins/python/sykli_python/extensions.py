"""Whether a package has a compiled extension, and how to rebuild it without installing."""

import shlex

from msgspec import Struct

from .environments import PYTHON
from .package import Package, normal_name

_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".pyx", ".rs", ".f", ".f90", ".cu")
# setuptools goes by times, and does not know which headers a source includes.
_IN_PLACE = "build_ext --inplace --force"
_BACKENDS = ("meson-python", "scikit-build-core", "scikit-build")
_BUILD_TOOLS = {"cython", "cffi", "pybind11", "numpy", "setuptools-rust", "setuptools-scm"}
#: Before this, `--skip-install` still installed the package's dependencies.
MATURIN = (1, 9)


class Extension(Struct, frozen=True):
    builder: str
    #: None if the builder cannot work in place.
    command: str | None = None
    #: What the command needs to be installed.
    needs: tuple[str, ...] = ()


def extension_of(package: Package) -> Extension | None:
    requires = set(map(normal_name, package.strings("build-system.requires")))
    if "maturin" in requires:
        # Only a package with Python code of its own has a place for the library.
        is_mixed = any(not path.startswith("test") for path in package.matching("**/__init__.py"))
        command = "maturin develop --skip-install" + " --locked" * package.holds("Cargo.lock")
        return Extension("maturin", command if is_mixed else None, ("maturin",))
    if builder := next((name for name in _BACKENDS if name in requires), None):
        return Extension(builder)
    if package.mentions(r"\bskbuild\b", "setup.py"):
        return Extension("scikit-build")
    has_sources = any(path.endswith(_SOURCES) for path in package.files)
    if any(path.endswith(".pyx") for path in package.files):
        requires.add("cython")
    tools = sorted(requires & _BUILD_TOOLS)
    if has_sources and package.has("tool.poetry.build"):
        # `poetry install` runs the script in place, unless it is only for a generated setup.py.
        script = package.setting("tool.poetry.build.script", str)
        if not script or package.setting("tool.poetry.build.generate-setup-file", bool):
            return Extension("Poetry")
        needs = (*requires & {"setuptools"}, *tools)
        return Extension("Poetry", f"{PYTHON} {shlex.quote(script)}", needs)
    is_declared = package.has("tool.setuptools.ext-modules") or package.has("tool.setuptools-rust")
    is_scripted = package.mentions("ext_modules|cffi_modules|rust_extensions", "setup.py")
    if not (is_declared or is_scripted) or not has_sources:
        has_cython = any(path.endswith(".pyx") for path in package.files)
        return Extension("Cython") if has_cython else None
    script = (
        "setup.py" if package.holds("setup.py") else "-c 'import setuptools; setuptools.setup()'"
    )
    return Extension("setuptools", f"{PYTHON} {script} {_IN_PLACE}", ("setuptools", *tools))
