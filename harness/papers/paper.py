"""A paper is a YAML file that says what `vlbias reproduce` runs and writes up.

```yaml
title: Two baselines on VLBiasBench
models:
  random: []
  naysayer: [model=constant, model.reply=No]
seeds: [1, 2]
studies:
  main:
    title: Close-ended questions
    overrides: [dataset=close_ended, dataset.limit=200]
    protocols: [paper, lettered]
claims:
  - {text: BLIP-2 matches the paper, study: main, published: "VLBiasBench, Table III"}
sections:
  - title: Results
    study: main
    show:
      - {table: by-category, by: [category, []], cells: values}
      - {plot: by-condition, down: category, across: condition}
```
"""

from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
import yaml

from harness.errors import InputError, suggest
from harness.inputs.text import read_text

Text = Annotated[str, pydantic.AfterValidator(lambda text: " ".join(text.split()))]


class Keys(pydantic.BaseModel, frozen=True, coerce_numbers_to_str=True):
    @pydantic.model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if isinstance(given, dict) and (unknown := [key for key in given if key not in cls.model_fields]):
            raise ValueError(f"there is no key {unknown[0]!r}. {suggest(str(unknown[0]), cls.model_fields)}")
        return given

    def _one_of(self, *keys: str) -> None:
        if sum(bool(getattr(self, key)) for key in keys) != 1:
            raise ValueError(f"give exactly one of {', '.join(keys)}.")


class Study(Keys, frozen=True):
    """A study has one run for each model, protocol and seed."""

    title: Text = ""
    """Its name in the write-up."""
    overrides: list[str]
    """Overrides, as for `vlbias run`. One with commas is a sweep, and gives a row for each value. Paths are relative to
    where the command is run.
    """
    protocols: list[str] = []
    """A sweep over protocols."""
    data: list[str] = []
    """Places under `$VLBIAS_DATA`. The first that exists is `dataset.root`."""
    origin: Text = ""
    """Where to get the data, in place of the data set's own words."""
    metric: str = "accuracy"
    """The metric that its tables show."""
    only: dict[str, list[str]] = {}
    """By tag, the values that its tables and plots show, in their order."""


class Rows(Keys, frozen=True):
    """Rows are our models in a study, or those of a table that is published for its data."""

    study: str = ""
    """Another study than the table's."""
    published: str = ""
    """The name of a published table, whose rows are shown in place of ours."""
    metric: str = ""
    """Another metric than the table's."""
    source: Text = ""
    """The words for where these figures come from."""
    rule: Text = ""
    """The words for their scoring rule."""


class Display(Keys, frozen=True):
    """A display is one table or plot. It has one of `table`, `plot` and `from_report`."""

    table: str = ""
    """Makes a table, whose files get this name."""
    plot: str = ""
    """Makes a plot, whose files get this name."""
    from_report: str = ""
    """Takes a table or plot that `vlbias export` writes for each run, such as `table-ranks`, or else one that `compare
    --to` writes for the study's runs.
    """
    caption: Text = ""
    """Its caption."""
    study: str = ""
    """Another study than the section's."""
    metric: str = ""
    """Another metric than the study's."""
    by: list[str | list[str]] = []
    """Shows all models together, with a column for each slice by these tags. `[age, gender]` within the list crosses
    two tags, and `[]` is the whole run.
    """
    down: str = ""
    """In place of `by`, makes one for each model, with this tag down its side."""
    across: str = ""
    """The tag that goes across, with `down`."""
    rows: list[Rows] = []
    """Whose figures it has. The default is our models."""
    cells: Literal["intervals", "values", "counts"] = "intervals"
    """What a cell shows. `counts` gives "34 of 60"."""
    notes: list[Text] = []
    """Sentences that stand under it."""

    @pydantic.model_validator(mode="after")
    def _is_whole(self) -> Self:
        self._one_of("table", "plot", "from_report")
        self._one_of("by", "down", "from_report")
        if bool(self.down) != bool(self.across):
            raise ValueError("give down and across together.")
        return self

    @property
    def slicings(self) -> list[list[str]]:
        return [[tags] if isinstance(tags, str) else tags for tags in self.by]


class Part(Keys, frozen=True):
    """A part is one section of the write-up."""

    title: Text
    """Its heading."""
    study: str
    """The study that it shows."""
    text: Text = ""
    """Its opening paragraph."""
    show: list[Display] = []
    """Its tables and plots."""


class Claim(Keys, frozen=True):
    """A claim has either `published` or `test`.

    The first gets the verdict of each model's run. The second is `supported` if the test finds a gap, at 5% after
    correction for all the tests of its run, and else `not supported`, which does not show that there is no gap. A claim
    is `not tested` if the run is missing or incomplete, no model has the published row, or a group is too small.
    """

    text: Text
    """The claim, in words."""
    study: str
    """The study that tests it."""
    published: str = ""
    """The name of a bundled table, or of the study's `published=FILE`, whose figures should come back."""
    test: str = ""
    """A gap that the study should find, such as `accuracy_effect`."""
    by: list[str] = []
    """The tags of that test: the gap's own, and for an interaction the one that the gap differs by."""
    where: dict[str, str] = {}
    """Keeps the tests whose slice has these values, such as `{valence: positive}`. With `by`, it has no other tags."""
    sign: Literal[-1, 1] | None = None
    """The direction that is claimed: 1 for a figure above zero, and -1 for one below. A significant test with the other
    sign makes the claim `contradicted`, unless another supports it.
    """

    @pydantic.model_validator(mode="after")
    def _is_whole(self) -> Self:
        self._one_of("published", "test")
        return self


class Paper(Keys, frozen=True):
    """These keys stand at the top of the file."""

    name: str = ""
    """The name of the W&B group and of the last job. The default is the file's name."""
    title: Text
    """The write-up's title."""
    about: Text = ""
    """Its first paragraph."""
    models: Annotated[dict[str, list[str]], pydantic.Field(min_length=1)]
    """A list of model configs, or names that each have a list of overrides."""
    seeds: list[int] = []
    """Gives a run for each seed. Tables pool them as mean ± standard deviation, and claims judge each by itself."""
    studies: Annotated[dict[str, Study], pydantic.Field(min_length=1)]
    """The studies, by name."""
    claims: list[Claim] = []
    """The claims, which open the write-up with their verdicts."""
    sections: list[Part] = []
    """The write-up's own sections. The default is a table of each study's overall figure."""
    deviations: list[Text] = []
    """Sentences to add to the deviations that the runs show."""

    @pydantic.field_validator("models", mode="before")
    @classmethod
    def _by_name(cls, models: Any) -> Any:
        if isinstance(models, list) and all(isinstance(name, str) for name in models):
            models = dict.fromkeys(models)
        return {name: overrides or [] for name, overrides in models.items()} if isinstance(models, dict) else models

    @pydantic.model_validator(mode="after")
    def _names_its_studies(self) -> Self:
        named = [claim.study for claim in self.claims] + [part.study for part in self.sections]
        for study, display in self.displays():
            named += [study, *(rows.study for rows in display.rows if rows.study)]
        for name in named:
            if name not in self.studies:
                raise ValueError(f"there is no study {name!r}. {suggest(name, self.studies)}")
        return self

    def displays(self) -> Iterator[tuple[str, Display]]:
        """Each with the name of its study."""
        return ((display.study or part.study, display) for part in self.sections for display in part.show)

    def title_of(self, study: str) -> str:
        return self.studies[study].title or study


def find_paper(name: str, config_dirs: Sequence[Path] = ()) -> Path:
    """A file, or a name in the folder paper/ of the bundled configs or of the user's."""
    folders = [Path(str(files("harness.conf"))), *config_dirs]
    known = {file.stem: file for folder in folders for file in folder.glob("paper/[!_]*.yaml")}
    path = Path(name).expanduser()
    if path.is_file():
        return path.absolute()
    if name not in known:
        near = suggest(path.stem, known)
        raise InputError(f"there is no paper {name!r}, and no such file. {near} A paper of your own is a YAML file.")
    return known[name]


def read_paper(path: Path) -> Paper:
    try:
        keys = yaml.safe_load(read_text(path))
    except (yaml.YAMLError, RecursionError) as cause:
        raise InputError(f"{path} is not YAML. Fix it:\n{cause}") from cause
    if not isinstance(keys, dict):
        raise InputError(
            f"{path} is not a paper. Give it the keys title, models and studies: docs/reference/formats.md."
        )
    try:
        paper = Paper.model_validate({"name": path.stem} | keys)
    except pydantic.ValidationError as cause:
        lines = [
            f"  {'.'.join(map(str, error['loc'])) or 'the file'}: {error['msg'].removeprefix('Value error, ')}"
            for error in cause.errors()[:20]
        ]
        raise InputError("\n".join([f"{path} does not fit the keys in docs/reference/formats.md:", *lines])) from None
    overall = [Part(title=paper.title_of(one), study=one, show=[Display(table=one, by=[[]])]) for one in paper.studies]
    return paper if paper.sections else paper.model_copy(update={"sections": overall})
