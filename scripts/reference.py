"""Write docs/reference/ from the code: `make reference`.

Each thing is described once, where it is typed or declared:

- a config key, a field or a limit in the docstring under it, and a constructor's argument under `Args:`;
- a config in the comment that opens its file, a flag in its `help`, and a metric in the registry;
- a command or a file format in its module's docstring.

Links in those texts are relative to docs/reference/. Whatever lacks a description is listed, and the status is 1.
"""

import argparse
import ast
import dataclasses
import importlib
import inspect
import json
import re
import sys
import textwrap
from collections import Counter
from functools import cache, cached_property
from itertools import pairwise, takewhile
from pathlib import Path
from pkgutil import resolve_name
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Literal, Union, get_args, get_origin, get_type_hints

import yaml
from omegaconf import OmegaConf

import harness
import harness.conf  # its resolver
from harness.commands.main import COMMANDS, module_of
from harness.config import keys
from harness.config.constructing import CORE_KEYS, construct
from harness.config.schema import in_words, is_checked
from harness.debiasing.method import Method
from harness.model import ANY_KIND, WRAPPERS
from harness.protocol import Protocol
from harness.rubric import Rubric
from harness.scoring import registry

CHECKOUT = Path(__file__).parents[1]
FOLDER = CHECKOUT / "docs/reference"
HEADER = "<!-- Written by `make reference` from the code. Edit the descriptions there. -->"
# The members of public classes that only the harness itself uses. They are not listed, and so not promised.
INTERNAL = {
    "Benchmark": "scope imported parse checks items_for scores left_out registry fewest_people excerpt "
    "select sample check_protocol comparison later_keys scores_classes compared",
    "Bullets": "lines",
    "Finding": "text blocks",
    "Manifest": "run_config source risks write read",
    "Metric": "with_notices of",
    "MetricInfo": "definition",
    "Parsed": "unit lists cluster_name choosing without_object",
    "Reply": "cluster_name compared of",
    "Run": "state settings",
    "Scores": "cautions record from_record",
    "Source": "ignored",
    "Column": "unknown_tag",
}
# By heading: the modules whose docstrings define a format, and the classes whose fields are its keys.
FORMATS = {
    "Stored run": "store store.replies store.scores published.verdict:Verdict published.verdict:Cell "
    "published.deviations:Deviation",
    "Withdrawals": "store.withdrawn",
    "Report page": "reporting.html.page",
    "Tables of questions": "benchmarks.custom.layout benchmarks.custom.answers benchmarks.custom.groups "
    "benchmarks.custom.questions inputs.embedded",
    "Input files": "inputs.tables inputs.text inputs.images inputs.archives",
    "Imported logs": "importing.reading importing.text_form importing.joining importing.authors",
    "Corrections": "scoring.corrections",
    "Published table": "published.own_table published.tables:Source published.tables:Column",
    "Audited table": "published.audit",
    "Paper": "papers.paper papers.paper:Paper papers.paper:Study papers.paper:Claim papers.paper:Part "
    "papers.paper:Display papers.paper:Rows",
    "Adapters": "models.pretrained.adapters",
    "Debiasing study": "debiasing.study",
    "Exported replies": "exporting",
    "Exported tables and plots": "reporting.folder",
    "Weights & Biases": "tracking.content",
}
# By command: the modules whose docstrings say more than its --help does.
COMMAND_DETAILS = {
    "compare": ["analysis.compare.naming", "analysis.compare.pairing"],
    "debias": ["debiasing.settings"],
    "doctor": ["pilot"],
    "explain": ["scoring.rules"],
    "power": ["analysis.power"],
    "reproduce": ["papers.slurm"],
}
# The classes of models whose names are no headings, in their order on the page.
MODEL_TITLES = {
    "Pretrained": "Local checkpoints",
    "ChatModel": "Chat models",
    "TextOnly": "Text-only models",
    "Blip2": "BLIP-2 and InstructBLIP",
    "AnyKind": "Any checkpoint",
    "Scorer": "Models that write nothing",
}

undescribed: list[str] = []


# Reading descriptions


def described(name, text):
    if not text:
        undescribed.append(name)
    return text or ""


def docstring(thing):
    """Its own, not an inherited one or the signature that a dataclass makes up."""
    if isinstance(thing, str):
        thing = importlib.import_module(f"harness.{thing}")
    return (ast.get_docstring(tree(thing)) if inspect.isclass(thing) else inspect.cleandoc(thing.__doc__ or "")) or ""


@cache
def tree(kind):
    module = ast.parse(Path(inspect.getfile(kind)).read_text())
    return next(node for node in module.body if isinstance(node, ast.ClassDef) and node.name == kind.__name__)


def docstrings_under(body):
    """By name, the docstring under each assignment that has one."""
    return {
        ast.unparse(node.target if isinstance(node, ast.AnnAssign) else node.targets[0]): inspect.cleandoc(
            below.value.value
        )
        for node, below in pairwise(body)
        if isinstance(node, ast.AnnAssign | ast.Assign)
        and isinstance(below, ast.Expr)
        and isinstance(below.value, ast.Constant)
    }


def split_arguments(function):
    """Its docstring before `Args:`, and each argument's description."""
    text, _, arguments = docstring(function).partition("Args:\n")
    parts = re.split(r"^(\w+): ", textwrap.dedent(arguments), flags=re.M)
    return text.strip(), dict(zip(parts[1::2], parts[2::2], strict=True))


@dataclasses.dataclass
class Key:
    """A field of a class, or an argument of its constructor."""

    name: str
    owner: type
    kind: Any
    default: Any
    text: str

    @property
    def description(self):
        return described(f"{self.owner.__name__}.{self.name}", self.text)


def keys_of(kind):
    """With those that it inherits, each from the last class that describes it."""
    found = {}
    for owner in reversed(kind.__mro__):
        if owner.__module__.startswith("harness."):
            found |= {key.name: key for key in own_keys(owner) if key.text or key.name not in found}
    return [key for key in found.values() if not is_internal(key.owner, key.name)]


def own_keys(owner):
    if dataclasses.is_dataclass(owner) or hasattr(owner, "model_fields"):
        texts, annotations = docstrings_under(tree(owner).body), inspect.get_annotations(owner)
        for name, parameter in inspect.signature(owner).parameters.items():
            field = getattr(owner, "__dataclass_fields__", {}).get(name)
            if name in annotations and (field is None or field.repr):
                default = field.default_factory() if field and callable(field.default_factory) else parameter.default
                yield Key(name, owner, annotations[name], default, texts.get(name, ""))
    elif "__init__" in vars(owner) and issubclass(owner, harness.BaseModel):
        texts = split_arguments(owner.__init__)[1]
        for name, parameter in inspect.signature(owner).parameters.items():
            if parameter.kind is not parameter.VAR_KEYWORD:
                yield Key(name, owner, parameter.annotation, parameter.default, texts.get(name, ""))


def is_internal(owner, name):
    return name.startswith("_") or name in INTERNAL.get(owner.__name__, "").split()


@dataclasses.dataclass
class Choice:
    """One file of a config group."""

    path: Path

    @classmethod
    def all(cls, group):
        return [cls(path) for path in sorted(CHECKOUT.glob(f"conf/{group}/[!_]*.yaml"))]

    @property
    def name(self):
        return self.path.stem

    @property
    def about(self):
        comment = takewhile(lambda line: line.startswith("#"), self.path.read_text().splitlines())
        text = " ".join(line[2:] for line in comment if "@package" not in line)
        return described(f"conf/{self.path.parent.name}/{self.path.name}", plain(text))

    @cached_property
    def own(self):
        return yaml.safe_load(self.path.read_text())

    @cached_property
    def values(self):
        """With those of the files that it starts from. The groups that it chooses are keys too."""
        values = {}
        for entry in self.own.get("defaults", []):
            if isinstance(entry, dict):
                values |= {re.sub(r"override /|@.*", "", group): name for group, name in entry.items()}
            elif entry != "_self_":
                values |= Choice(self.path.with_stem(entry)).values
        return values | {key: value for key, value in self.own.items() if key != "defaults"}

    @property
    def keys(self):
        """The values of its class's keys. A rubric's stand under `dataset`."""
        if self.path.parent.name == "rubric":
            return self.own["dataset"]
        return {key: value for key, value in self.values.items() if key not in ("prompt", "protocol")}

    @cached_property
    def target(self):
        return resolve_name(self.keys["_target_"])

    @property
    def link(self):
        return f"[`{self.name}`](../../conf/{self.path.parent.name}/{self.path.name})"


# Writing Markdown


def plain(text):
    """Text that was written for a terminal or a comment, and is no Markdown."""
    return re.sub(r"`[^`]*`|([*<$])", lambda match: f"\\{match[1]}" if match[1] else match[0], text)


def anchor(heading):
    return re.sub(r"[^\w -]", "", heading.lstrip("# ").lower()).replace(" ", "-")


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    cells = [[" ".join(cell.split()).replace("|", "\\|") for cell in line] for line in lines]
    return "\n".join(f"| {' | '.join(line)} |" for line in cells) if cells[2:] else ""


def code(value):
    """A value as YAML or an override gives it. A long one is left to its file."""
    if value is inspect.Parameter.empty:
        return "required"
    is_bare = isinstance(value, str) and re.fullmatch(r"\S+", value)
    text = (
        value if is_bare else json.dumps(sorted(value) if isinstance(value, frozenset) else value, ensure_ascii=False)
    )
    return f"`{text}`" if len(text) <= 45 else "see its file"


def key_table(found, prefix="", values=None, scoring=()):
    """Config keys, each with the values that its type allows."""
    rows = []
    for key in found:
        marks = getattr(key.kind, "__metadata__", ())
        allowed = in_words(key.kind) if is_checked(key.kind) else ""
        sentences = [
            key.description,
            f"It takes {allowed}." if re.search(r"\d", allowed) or "Literal" in repr(key.kind) else "",
            "`vlbias score` can change it." if keys.Role.SCORING in marks or key.name in scoring else "",
            "It holds for one command only." if keys.Role.COMMAND in marks else "",
        ]
        default = (values or {}).get(key.name, key.default)
        rows.append(
            [f"`{prefix}{key.name}`", "" if key.name == "name" and prefix else code(default), " ".join(sentences)]
        )
    return table(["Key", "Default", "Description"], rows)


def choice_table(group):
    return table([f"`{group}=`", "What it is"], [[choice.link, choice.about] for choice in Choice.all(group)])


def check_keys(choice, values, found):
    known = {*CORE_KEYS, *(key.name for key in found)}
    undescribed.extend(f"{key} in {choice.path.name}" for key in values if key not in known)


def class_sections(group, prefix, heading):
    """A section for each config of a group. A class and its keys are described at the first config that has them."""
    first = {}
    for choice in by_depth(group):
        found = keys_of(choice.target)
        check_keys(choice, choice.keys, found)
        title = heading.format(choice.name)
        link = f"[`{choice.name}`](#{anchor(title)})"
        asked = [
            f"`{part}={name}`" for part in ("prompt", "protocol") if isinstance(name := choice.values.get(part), str)
        ]
        yield title
        yield f"{choice.about} Its config is {choice.link}" + (
            f", which chooses {' and '.join(asked)}." if asked else "."
        )
        if first.setdefault(choice.target, link) == link:
            yield docstring(choice.target)
        else:
            yield f"It works as {first[choice.target]} does."
        own = []
        for key in (key for key in found if key.owner is not harness.Benchmark):
            if first.setdefault((key.owner, key.name), link) == link:
                own.append(key)
            elif key.name in choice.keys:
                own.append(dataclasses.replace(key, kind=Any, text=f"See {first[key.owner, key.name]}."))
        is_benchmark = issubclass(choice.target, harness.Benchmark)
        scoring = construct(choice.keys, harness.Benchmark).scoring_keys if is_benchmark else ()
        yield key_table(own, prefix, choice.keys, scoring)


def by_depth(group):
    """A class comes before those that derive from it."""
    return sorted(Choice.all(group), key=lambda choice: len(choice.target.__mro__))


def type_name(kind, where):
    """Of a union, the members that users can name."""
    origin, parts = get_origin(kind), get_args(kind)
    if isinstance(kind, list):
        return f"[{', '.join(type_name(part, where) for part in kind)}]"
    if origin in (Annotated, ClassVar):
        return type_name(parts[0], where)
    if origin is Literal:
        return " | ".join(map(repr, parts))
    if origin in (Union, UnionType):
        public = [part for part in parts if not is_private(part)]
        return " | ".join(dict.fromkeys(type_name(part, where) for part in (parts if public == [NoneType] else public)))
    if origin:
        return f"{origin.__name__}[{', '.join(type_name(part, where) for part in parts)}]"
    if is_private(kind):
        undescribed.append(f"{kind.__name__}, which {where} names and harness.__all__ lacks")
    return {NoneType: "None", None: "None", ...: "..."}.get(kind) or kind.__name__


def is_private(kind):
    return inspect.isclass(kind) and kind.__module__.startswith("harness.") and kind.__name__ not in harness.__all__


def signature(name, function):
    hints, parts = get_type_hints(inspect.unwrap(function)), []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and not any(part.startswith("*") for part in parts):
            parts.append("*")
        if parameter.name in hints:
            default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
            star = "*" if parameter.kind is parameter.VAR_POSITIONAL else ""
            parts.append(f"{star}{parameter.name}: {type_name(hints[parameter.name], name)}{default}")
    end = f") -> {type_name(hints['return'], name)}"
    line = f"{name}({', '.join(parts)}{end}"
    return line if len(line) <= 110 else "\n".join([f"{name}(", *(f"    {part}," for part in parts), end])


def function_blocks(name, function):
    text, arguments = split_arguments(function)
    yield f"```python\n{signature(name, function)}\n```"
    yield described(name, text)
    yield table(["Argument", "Description"], [[f"`{name}`", text] for name, text in arguments.items()])


# The pages


def commands():
    yield "# Commands"
    yield table(["Command", "What it does"], [[f"[`{name}`](#vlbias-{name})", job] for name, job in COMMANDS.items()])
    yield "`KEY=VALUE` stands for [overrides](config.md#overrides). `vlbias --version` prints the version."
    parsers = {}
    for name in COMMANDS:
        module = module_of(name)
        module.arguments(parser := argparse.ArgumentParser(description=module.__doc__, add_help=False))
        parsers[name] = parser
    uses = Counter(flag_row(name, action) for name, parser in parsers.items() for action in parser._actions)
    shared = [row for row, count in uses.items() if count > 2 and row[0].startswith("`--")]
    for name, parser in parsers.items():
        text, *examples = re.split(r"\nexamples?:\n", described(f"vlbias {name}", parser.description))
        yield f"## vlbias {name}"
        yield from (f"```sh\n{textwrap.dedent(example).strip()}\n```" for example in examples)
        for paragraph in text.strip().split("\n\n"):
            yield f"```text\n{textwrap.dedent(paragraph)}\n```" if paragraph.startswith("  ") else plain(paragraph)
        rows = [flag_row(name, action) for action in parser._actions]
        rows = [(row[0], "See [shared flags](#shared-flags).") if row in shared else row for row in rows]
        yield table(["Argument", "Description"], rows)
        yield from map(docstring, COMMAND_DETAILS.get(name, ()))
    yield from ("## Shared flags", table(["Flag", "Description"], shared))
    yield from ("## Exit status", docstring("commands"), "## Environment variables", docstring("slurm"))


def flag_row(command, action):
    value = "" if action.nargs == 0 else action.metavar or action.dest.upper()
    flags = ", ".join(action.option_strings)
    text = plain(described(f"vlbias {command} {flags or value}", action.help) % vars(action))
    if action.choices:
        text += f" It takes one of {', '.join(f'`{choice}`' for choice in action.choices)}."
    several = " …" if action.nargs in ("*", "+") else ""
    return f"`{f'{flags} {value}'.strip()}{several}`", text + (" It is required." if flags and action.required else "")


def config():
    root = Choice(CHECKOUT / "conf/config.yaml")
    groups = {group: name for entry in root.own["defaults"][1:] for group, name in entry.items() if " " not in group}
    chosen = ", ".join(f"`{group}={name}`" for group, name in groups.items() if name)
    yield "# Config keys"
    yield (
        "`vlbias list` shows what each group offers, and `vlbias run --cfg job` prints a whole config. "
        f"[Models](models.md) and [data sets](datasets.md) have pages of their own. A run's defaults are {chosen}."
    )
    yield from ("## Overrides", docstring("config.overrides"))
    yield from run_sections(root, [key for key in keys_of(keys.RunConfig) if key.name not in groups])
    yield from protocol_sections(
        *(Choice(CHECKOUT / f"conf/{one}/{groups[one]}.yaml") for one in ("protocol", "prompt"))
    )
    yield from ("## Experiment", "An experiment chooses several configs at once.", choice_table("experiment"))
    yield from ("## Cluster", next(key.description for key in keys_of(keys.RunConfig) if key.name == "cluster"))
    rows = [
        [choice.link, ", ".join(f"`{key}={value}`" for key, value in choice.values.items() if value), choice.about]
        for choice in Choice.all("cluster")
    ]
    yield table(["`cluster=`", "Keys", "Site"], rows)
    yield from ("## Method", docstring(Method), *class_sections("method", "method.", "### method={}"))
    yield from ("## Rubric", docstring(Rubric), *class_sections("rubric", "dataset.", "### rubric={}"))
    yield from ("## Papers", "`vlbias reproduce` takes one of these, or [a paper of your own](formats.md#paper).")
    yield table(["Paper", "What it is"], [[choice.link, choice.about] for choice in Choice.all("paper")])


def run_sections(root, found):
    check_keys(root, root.own.keys() - {"defaults", "hydra"}, found)
    nested = [key for key in found if dataclasses.is_dataclass(key.kind)]
    yield from ("## Run", docstring(keys.RunConfig))
    yield key_table([key for key in found if key not in nested], "", root.own)
    for key in nested:
        check_keys(root, root.own[key.name], keys_of(key.kind))
        yield from (f"## {key.name}", docstring(key.kind))
        yield key_table(keys_of(key.kind), f"{key.name}.", root.own[key.name])


def protocol_sections(protocol, prompt):
    """Both groups set keys of `protocol`. These two are their default choices."""
    found = [*core_keys(keys.ProtocolConfig), *keys_of(harness.Decoding), *keys_of(Protocol)]
    found = [key for key in found if key.name != "decoding"]
    for choice in (*Choice.all("protocol"), *Choice.all("prompt")):
        check_keys(choice, choice.values, found)
    scoring = keys.keys_with(keys.Role.SCORING, keys.ProtocolConfig)
    yield from ("## Protocol", docstring(Protocol), choice_table("protocol"))
    yield key_table([key for key in found if key.name not in prompt.values], "protocol.", protocol.values, scoring)
    yield from ("## Prompt", choice_table("prompt"))
    yield key_table([key for key in found if key.name in prompt.values], "protocol.", prompt.values)


def models():
    wrappers = [resolve_name(name) for name in WRAPPERS.values()]
    sections, rows = {}, []
    for choice in Choice.all("model"):
        targets = [choice.target, *(wrappers if choice.values["_target_"] == ANY_KIND else [])]
        check_keys(choice, choice.values, [key for target in targets for key in keys_of(target)])
        own = {}
        for target in targets:
            for kind in reversed(target.__mro__):
                found = [key for key in keys_of(target) if key.owner is kind]
                if kind.__module__.startswith("harness.models.") and (found or (kind is target and docstring(kind))):
                    own[kind] = found
        sections = own | sections
        values = OmegaConf.to_container(OmegaConf.create(choice.values), resolve=True)
        checkpoint = " at ".join(filter(None, [values.get("checkpoint"), (values.get("revision") or "")[:7]]))
        facts = [checkpoint, values.get("dtype") or "", values.get("published_as") or ""]
        rows.append([choice.link, choice.about, *facts, ", ".join(map(model_link, own))])
    yield from ("# Models", "## Bundled models")
    yield table(["`model=`", "What it is", "Checkpoint", "Precision", "Published row", "Keys"], rows)
    yield from ("## Every model", docstring(keys.ModelConfig), key_table(core_keys(keys.ModelConfig), "model."))
    yield "The defaults below are those of the classes. A model's config may set others."
    first, order = {}, [*MODEL_TITLES, *(kind.__name__ for kind in sections)]
    for kind in sorted(sections, key=lambda kind: order.index(kind.__name__)):
        found = sections[kind]
        for key in found:
            if first.setdefault(key.name, kind) is not kind and not key.text:
                key.text = f"See {model_link(first[key.name])}."
        yield from (f"## {MODEL_TITLES.get(kind.__name__, kind.__name__)}", docstring(kind), key_table(found, "model."))
    yield from ("## vLLM", docstring("models.vllm.backend"), "## Secrets", docstring("config.credentials"))


def model_link(kind):
    title = MODEL_TITLES.get(kind.__name__, kind.__name__)
    return f"[{title}](#{anchor(title)})"


def core_keys(group):
    """The group's other fields only give roles to keys that a model's or a data set's class describes."""
    return [key for key in keys_of(group) if key.name in CORE_KEYS]


def datasets():
    yield from ("# Data sets", "## Every data set", docstring(keys.DatasetConfig))
    found = [*core_keys(keys.DatasetConfig), *keys_of(harness.Benchmark)]
    yield key_table(found, "dataset.", Choice(CHECKOUT / "conf/dataset/_base.yaml").values, ["aliases"])
    yield from class_sections("dataset", "dataset.", "## {}")


def metrics():
    yield "# Metrics"
    yield (
        "These are the names in `scores.json`, in `--metric` and in a published table. A share runs from 0 to 1. "
        "The tables also have the conditions and the columns that reports define."
    )
    yield from ("## Every benchmark", metric_table(registry._COMMON), "## Derived names")
    yield docstring("scoring.groups")
    rows = [
        [f"`NAME_{end}`", sentence(described(end, changes.get("meaning")))]
        for end, changes in registry._DERIVED.items()
    ]
    yield table(["Name", "Meaning"], rows)
    scopes, seen = dict(registry._SCOPES), set()
    for choice in by_depth("dataset"):
        own = [getattr(choice.target, name, None) for name in ("headline", "score", "metrics")]
        own = [method for method in own if method and method not in seen and method.__doc__]
        texts = [docstring(method) for method in own if not method.__qualname__.startswith("Benchmark.")]
        seen.update(own)
        if blocks := [*texts, *filter(None, [metric_table(scopes.pop(choice.target.scope, ()))])]:
            yield from (f"## {choice.name}", *blocks)
    for scope, entries in scopes.items():
        yield from (f"## {scope}", metric_table(entries))
    yield from ("## Notices", docstring("scoring.checks"), docstring("analysis.diagnoses"))


def metric_table(entries):
    """An entry with neither a meaning nor a unit only gives a tag its words. `clusters` takes each run's own."""
    rows = [
        [f"`{info.name}`", info.label, sentence(described(f"the metric {info.name}", info.meaning and info.definition))]
        for info in entries
        if (info.meaning or info.unit) and info.name != "clusters"
    ]
    return table(["Name", "In reports", "Meaning"], rows)


def sentence(clause):
    return plain(f"{clause[:1].upper()}{clause[1:]}.")


def python():
    names = sorted(harness.__all__, key=lambda name: (name[0].isupper(), name))
    titles = {name: f"{name} (function)" if name.capitalize() in names and name.islower() else name for name in names}
    yield "# Python"
    yield "Import these names from `harness`. They, and the members that are listed here, are all that is public."
    yield ", ".join(f"[`{name}`](#{anchor(titles[name])})" for name in names)
    for name in names:
        thing = getattr(harness, name)
        yield f"## {titles[name]}"
        yield from class_blocks(thing) if inspect.isclass(thing) else function_blocks(name, thing)


def class_blocks(kind):
    yield described(kind.__name__, docstring(kind))
    # What a public base class has is listed there.
    owners = [one for one in kind.__mro__ if is_private(one) or one.__name__ == kind.__name__]
    found = [key for key in keys_of(kind) if key.owner in owners]
    if kind is harness.Decoding:
        yield "Its fields are described as [keys of a protocol](config.md#protocol)."
        yield table(["Attribute", "Type"], [field_row(kind, key)[:2] for key in found])
        return
    rows = [] if kind is harness.Benchmark else [field_row(kind, key) for key in found]  # those are config keys
    methods, fields = [], [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    for owner in owners:
        functions = [node.name for node in tree(owner).body if isinstance(node, ast.FunctionDef)]
        constants = [name for name in inspect.get_annotations(owner) if name not in fields]
        for member in (name for name in (*constants, *functions) if not is_internal(owner, name)):
            value, where = inspect.getattr_static(kind, member), f"{kind.__name__}.{member}"
            if member in constants:
                hint, text = get_type_hints(kind)[member], docstrings_under(tree(owner).body).get(member)
            elif isinstance(value, property):
                hint, text = get_type_hints(value.fget)["return"], docstring(value.fget)
            else:
                is_static = isinstance(value, classmethod | staticmethod)
                methods += function_blocks(where if is_static else member, getattr(kind, member))
                continue
            rows.append([f"`{member}`", f"`{type_name(hint, where)}`", described(where, text)])
    yield from (table(["Attribute", "Type", "Description"], rows), *methods)


def field_row(kind, key):
    default = "" if key.default is inspect.Parameter.empty else f" = {key.default!r}"
    is_made_by_users = kind not in (harness.Manifest, harness.Parsed)
    by_name = " Give it by name." if is_made_by_users and kind.__dataclass_fields__[key.name].kw_only else ""
    hint = type_name(get_type_hints(kind)[key.name], kind.__name__)
    return [f"`{key.name}`", f"`{hint}{default}`", key.description + by_name]


def formats():
    yield "# File formats"
    for title, sources in FORMATS.items():
        yield f"## {title}"
        for source in sources.split():
            if ":" not in source:
                yield described(source, docstring(source))
            else:
                kind = resolve_name(f"harness.{source}")
                yield from (f"### {title}: {kind.__name__.lower()}", described(source, docstring(kind)))
                if title == "Stored run":  # which no user writes, so its keys have no defaults
                    yield table(["Key", "Description"], [[f"`{key.name}`", key.description] for key in keys_of(kind)])
                else:
                    yield key_table(keys_of(kind))
    yield from ("## Limits", "Input past one of these limits is refused.")
    yield table(["Limit", "Of what"], list(limits()))


def limits():
    """The constants that are named as limits, and have a docstring."""
    for path in sorted(CHECKOUT.glob("harness/**/*.py"), key=lambda path: (path.name != "limits.py", path)):
        module = ".".join(path.relative_to(CHECKOUT).with_suffix("").parts)
        for name, what in docstrings_under(ast.parse(path.read_text()).body).items():
            if name.startswith(("MAX_", "MOST_", "DEEPEST")):
                yield [f"{getattr(importlib.import_module(module), name):,}", what]


PAGES = {
    commands: "Every command and flag, the exit statuses and the environment variables.",
    config: "Overrides, and the keys of a run, a protocol, a cluster, a mitigation and a rubric.",
    models: "The bundled models and their keys.",
    datasets: "Each data set's files and keys.",
    metrics: "Every metric, and the notices that figures carry.",
    python: "The public names of `harness`.",
    formats: "The stored run, the files that are read and written, and the limits on input.",
}


def index():
    yield "# Reference"
    yield table(
        ["Page", "What it covers"],
        [[f"[{page.__name__}.md]({page.__name__}.md)", what] for page, what in PAGES.items()],
    )
    yield from ("## Terms", harness.__doc__.partition("\n\n")[2].strip())


def pages():
    """By file name, the text of each page."""
    undescribed.clear()
    named = {"README.md": index} | {f"{page.__name__}.md": page for page in PAGES}
    return {name: "\n\n".join([HEADER, *filter(None, page())]) + "\n" for name, page in named.items()}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, text in pages().items():
        (FOLDER / name).write_text(text)
    if undescribed:
        sys.exit("These have no description:\n" + "\n".join(f"  {name}" for name in dict.fromkeys(undescribed)))
