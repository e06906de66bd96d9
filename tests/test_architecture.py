"""The shape of the code: who may import whom."""

import ast
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path

import harness

CHECKOUT = Path(__file__).parents[1]
ORDER = """
errors cpus files frames items
config inputs
captions model protocol reply
scoring
store
reporting
benchmark rubric published
analysis
benchmarks
tracking running importing exporting
verifying judging debiasing
cluster doctor pilot papers api commands
models
"""
MODELS = (
    "loading network engine vllm debias pretrained blip2 gemma3 chat scorer contrastive classifier hf baselines openai"
)


def modules(folder, package):
    """Each module's name, with all the names that it imports, also inside functions."""
    found = {}
    for file in (CHECKOUT / folder).rglob("*.py"):
        parts = [*package.split("."), *file.relative_to(CHECKOUT / folder).with_suffix("").parts]
        names = set()
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                base = ".".join([*(parts[: -node.level] if node.level else []), *filter(None, [node.module])])
                names |= {base, *(f"{base}.{alias.name}" for alias in node.names)}
        found[".".join(parts).removesuffix(".__init__")] = names
    return found


def test_the_core_imports_neither_torch_nor_the_models():
    core = modules("harness", "harness")
    forbidden = ("torch.", "transformers.", "peft.", "harness.models.", "models.")
    assert "harness.config" in core["harness.running.plan"]
    assert [
        (module, name) for module, names in core.items() for name in names if f"{name}.".startswith(forbidden)
    ] == []


def test_there_are_no_import_cycles():
    everything = modules("harness", "harness") | modules("models", "harness.models")
    del everything["harness"]  # it imports only on first use
    graph = {module: names & everything.keys() - {module} for module, names in everything.items()}
    order = list(TopologicalSorter(graph).static_order())  # raises on a cycle, and names it
    assert order.index("harness.store.replies") < order.index("harness.running.loop")


def test_every_public_name_is_the_one_that_type_checkers_see():
    declared = {}
    block = next(node for node in ast.parse(Path(harness.__file__).read_text()).body if isinstance(node, ast.If))
    for statement in block.body:
        declared |= {one.name: getattr(import_module(statement.module), one.name) for one in statement.names}
    assert {name: getattr(harness, name) for name in harness.__all__} == declared


def test_a_package_imports_only_those_listed_above_it():
    order = ORDER.split()
    everything = modules("harness", "harness") | modules("models", "harness.models")
    del everything["harness"], everything["harness.__main__"]
    place = {module: order.index(module.split(".")[1]) for module in everything}  # a new package needs its place
    upward = [(own, name) for own, names in everything.items() for name in names if place.get(name, 0) > place[own]]
    assert upward == []


def test_the_packages_of_models_import_one_way():
    order, own = MODELS.split(), modules("models", "models")
    del own["models"]
    place = {module: order.index(module.split(".")[1]) for module in own}
    assert [(module, name) for module in own for name in own[module] if place.get(name, 0) > place[module]] == []
