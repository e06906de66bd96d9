"""pyproject.toml declares what the code imports, and no more."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

CHECKOUT = Path(__file__).parents[1]
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))["project"]
OURS_OR_PYTHONS = {"harness", "compression", *sys.stdlib_module_names}  # `compression` came with Python 3.14
USED_BY_TRANSFORMERS = {"accelerate", "sentencepiece"}  # to place weights on devices, and for SigLIP's tokenizer


def imported():
    """Each distribution that the installed code imports, with one file that does."""
    distributions, files = packages_distributions(), {}
    for file in [*(CHECKOUT / "harness").rglob("*.py"), *(CHECKOUT / "models").rglob("*.py")]:
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                modules = [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules = [node.module]
            else:
                continue
            for top in {module.partition(".")[0] for module in modules} - OURS_OR_PYTHONS:
                files[canonicalize_name(distributions.get(top, [top])[0])] = file.relative_to(CHECKOUT)
    return files


def names(requirements):
    return {canonicalize_name(Requirement(each).name) for each in requirements}


def test_what_we_import_is_declared_and_what_we_require_is_used():
    extras = [needs for extra, needs in PROJECT["optional-dependencies"].items() if extra != "dev"]
    required, used = names(PROJECT["dependencies"]), imported()
    declared = required.union(*map(names, extras))
    assert {name: file for name, file in used.items() if name not in declared} == {}
    assert required - used.keys() - USED_BY_TRANSFORMERS <= {"backports-zstd"}  # only before Python 3.14


def test_an_ordinary_install_brings_no_gpl_code():
    assert "pillow-heif" not in names(PROJECT["dependencies"])
