"""The shape of a study file. Settings' names and values are checked in `values`."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.json_schema import SkipJsonSchema


def as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Values = dict[str, Any]
Choices = Annotated[list[Any], BeforeValidator(as_list), Field(min_length=1)]
Names = Annotated[list[str], BeforeValidator(as_list)]
STUDY_NAME = r"^\w[\w .&%+,=@()-]{0,99}$"
SEEDS, PICKED = "seeds", "validation"  # what `fuse` takes beside axes, and in place of weights
WITHOUT, NOTHING_REMOVED = "without", "nothing"  # the axis that `ablate` adds, and the full recipe's value on it


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class Range(Section):
    """Numbers from `low` to `high`, both included. Whole numbers, if the setting is one."""

    low: float = Field(allow_inf_nan=False)
    high: float = Field(allow_inf_nan=False)
    log: bool = False
    """Draw evenly in the logarithm."""
    step: float | None = Field(None, gt=0)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high:
            raise ValueError("low must be less than high")
        if self.log and (self.low <= 0 or self.step):
            raise ValueError("a log range needs a positive low and no step")
        return self


class Search(Section):
    """A nested search, run for each arm of the grid."""

    space: Values = {}
    """For each setting, a list of choices or a range `{low, high, log, step}`."""
    sampler: Literal["tpe", "random"] = "tpe"
    candidates: int = Field(24, ge=1, le=10_000)
    generation: int = Field(8, ge=1, le=1000)
    """Candidates that are proposed together, before any of their scores is known."""
    inner_folds: int = Field(3, ge=2, le=100)
    """Validation folds, cut from the training side of each outer fold."""
    objective: str | None = None
    """The test set whose transform the validation clips get. Default: the study's first."""
    prune: bool = True
    """Successive halving: the best third of a generation go on after a ninth of the steps, and again after a third."""
    earliest_stop: int = Field(150, ge=1)
    """In steps. A stop that would come sooner is skipped, since its scores say little of the last ones."""
    seed: int = Field(0, ge=0, lt=2**31)


class Fuse(Section):
    """Adds a row that averages the class probabilities of the arms that differ only in some axes."""

    over: Annotated[list[str], Field(min_length=1), BeforeValidator(as_list, json_schema_input_type=str | list[str])]
    """Axes, or `seeds`."""
    weights: Literal["validation"] | dict[str, Annotated[float, Field(gt=0, allow_inf_nan=False)]] = {}
    """By the axes' values, 1 for each that is not named; or `validation`, to pick them on each fold's."""


def _as_fusions(value: Any) -> Any:
    items = [] if value is None else as_list(value)
    return [{"over": items}] if items and all(isinstance(item, str) for item in items) else items


def _as_removals(value: Any) -> Any:
    parts = value if isinstance(value, dict) else dict.fromkeys([] if value is None else as_list(value))
    return {str(name): values or {} for name, values in parts.items()}


class Table(Section):
    rows: Names | None = None
    """Axes down the side. Default: all that are not columns."""
    columns: Names = ["test_set"]
    """Axes across the top; `test_set` counts as one."""
    drop_from: str | None = None
    """A test set. Adds the average over the other test sets, and its drop from this one."""
    protocols: bool = False
    """Fold the `corruption` axis into two rows: only the test set corrupted, and the training too."""
    names: dict[str, Values] = {}
    """Rows' names, in their order, each with its settings. An arm takes the name of which it has most settings."""
    ticks: dict[str, Values] = {}
    """Columns of tick marks. An arm gets a tick if it has the column's settings."""
    baseline: str | Values | None = None
    """A row's name, or axes' values. Default: the first named row, or the first value of the last axis."""
    differences: bool = False
    """Add each arm's paired difference from its baseline."""
    marks: bool = True
    """Mark the arms that differ significantly from their baseline."""
    bold: bool = True
    """Set the best of each column in bold."""
    spread: Literal["interval", "sd", "none"] = "interval"
    """What stands beside a mean: its 95% interval, or the standard deviation of its folds or seeds."""
    costs: bool = False
    """Add columns for the model's weights and FLOPs."""
    times: bool = False
    """Add a column for the time that one trial trained."""
    per_class: bool = False
    """Give each class's accuracy. `class` then counts as an axis."""
    caption: str | None = None
    """In place of the table's title."""
    label: str | None = Field(None, pattern=r"^[A-Za-z0-9:._/-]+$")
    """For LaTeX's references. Default: `tab:` and the study's name."""


class Sufficient(Section):
    """Asks for the smallest value of an axis that is shown to be within `margin` of the best."""

    axis: str = "ratio"
    test_set: str = "rotated"
    margin: float = Field(2, gt=0, lt=100)
    """In points of accuracy."""


class Patch(Section):
    """What a study, or one of its profiles, says."""

    settings: Values = {}
    """One value for every arm."""
    grid: dict[str, Choices] = {}
    """Axes: every combination of their values is an arm."""
    together: list[Annotated[list[Values], Field(min_length=1)]] = []
    """Axes that move together. Each group lists its steps, and counts as one axis of the grid."""
    exclude: list[Annotated[dict[str, Choices], Field(min_length=1)]] = []
    """Arms that match all of an entry's values are dropped."""
    include: list[Values] = []
    """Further arms. An entry fixes the settings that it names; the other axes still vary."""
    per_dataset: dict[str, Values] = {}
    """Settings that hold for one dataset only."""
    test_sets: Annotated[Names, Field(min_length=1)] = ["original"]
    """`original`, `view-normalized`, `rotated`, corruptions, and other datasets by name or card."""
    search: Search | None = None
    fuse: Annotated[
        list[Fuse], BeforeValidator(_as_fusions, json_schema_input_type=str | list[str] | Fuse | list[Fuse] | None)
    ] = []
    """An axis, several axes, `{over, weights}`, or a list of those mappings."""
    ablate: Annotated[
        dict[str, Values], BeforeValidator(_as_removals, json_schema_input_type=list[str] | dict[str, Values] | None)
    ] = {}
    """Parts to remove one at a time: settings, which go back to their plain defaults, or names with their settings."""
    table: Table = Table()
    sufficient: Sufficient | None = None
    figures: Names = []
    published: list[Values] = []
    """Figures to print beside ours: each entry gives axes' values, and a percentage per test set."""


class Study(Patch):
    name: str = Field("study", pattern=STUDY_NAME)
    """Default: the file's name."""
    description: str = ""
    extends: str | None = None
    """A bundled study's name, or a file relative to this one."""
    picked_on: Names = []
    """Datasets, by name or hash, on all of which a search picked these settings. Scores on them are labelled."""
    profiles: dict[str, Patch] = {}
    """Changes that `--profile NAME` applies."""
    recommend: bool = False
    """End a sweep with the command that exports its best row."""
    flexible: bool = False
    """Leave out the test sets that 2D data cannot have, and the streams that need bones where there are none."""
    test_cards: SkipJsonSchema[dict[str, str]] = {}
    """Filled in by a sweep: the test sets that are cards go by their datasets' names."""

    def axes(self) -> list[str]:
        """The settings that can differ between arms, in the order of the table."""
        names = [*self.grid, *(name for group in self.together for step in group for name in step)]
        names += [name for entry in self.include for name in entry]
        names += [WITHOUT] * bool(self.ablate) + [SEEDS] * any(SEEDS in fuse.over for fuse in self.fuse)
        return sorted(dict.fromkeys(names), key=lambda name: name != "dataset")

    def values_of(self, name: str) -> list[Any]:
        """Every value that the study gives a setting."""
        entries = [self.settings, *(step for group in self.together for step in group), *self.include]
        values = [*self.grid.get(name, []), *(entry[name] for entry in entries if name in entry)]
        return list(dict.fromkeys(values))
