"""A recipe: everything that decides what a training does. Flags beat a file, which beats conf/."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import AfterValidator, BeforeValidator, Field, field_serializer, field_validator

from lotcast.core.errors import suggestion
from lotcast.core.files import not_found
from lotcast.core.settings import CONF, CommaList, Label, Settings, check, read_yaml
from lotcast.learners import LEARNERS, find_plugins_beside, learner_name, put_on_path
from lotcast.learners.spec import LearnerSpec, Params
from lotcast.metrics.scores import METRICS
from lotcast.models.acceptance import Costs, Spec
from lotcast.models.lots.settings import LotRates
from lotcast.models.traces import as_sources
from lotcast.tables.options import ReadOptions
from lotcast.transformers import TRANSFORMERS

#: The other built-in metrics serve only as floors.
_MAIN_METRICS = ("log_loss", "accuracy", "f1", "roc_auc", "rmse", "mae", "r2")

# Commas are split later, against the table, since a column's name may hold one.
Columns = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]

Texts = Annotated[list[Label], BeforeValidator(lambda v: v if isinstance(v, list) else [v])]

LearnerName = Annotated[str, AfterValidator(learner_name)]

_MODEL_NAME = re.compile(r"\w[\w.-]{0,79}")


class Recipe(Settings, ReadOptions):
    """A training's settings. None is worked out from the table; see also conf/defaults.yaml."""

    model_config = Settings.model_config

    data: str | None = None
    labels: str | None = None
    target: str | None = None
    name: str | None = None
    task: Literal["classification", "regression"] | None = None
    metric: str | None = None
    grades: CommaList = []
    positive: Label | None = None

    #: Sources of sensor traces: paths, URLs or, from Python, frames.
    traces: list[Any] = []
    #: Columns of the traces. Each source takes the one that it has.
    trace_time: Columns = []
    step: Columns = []
    trace_tag: Columns = []
    trace_value: Columns = []
    #: One for all sources, or one for each.
    trace_span: Texts = []
    trace_window: Texts = []
    trace_query: Texts = []

    id: str | list[str] | None = None
    lot: str | None = None
    time: str | None = None
    #: Whether earlier readings are inputs. A `lab_delay` makes earlier results inputs too.
    history: bool = False
    lab_delay: Label | None = None
    segment: Columns = []
    late: Columns = []
    ignore: Columns = []
    keep: Columns = []
    window: str | None = None

    split: Literal["auto", "random"]
    holdout: float | None = Field(None, gt=0, le=0.5)
    folds: int | None = Field(None, ge=2, le=20)

    budget: float | None = Field(None, gt=0)
    seed: int = Field(ge=0, lt=2**31)
    learners: CommaList = []
    configs: dict[LearnerName, LearnerSpec] = {}
    preprocess: CommaList = []
    tuning: Literal["tpe", "grid", "off"]
    max_trials: int | None = Field(None, ge=1)
    ensemble: Literal["auto", "blend", "stack", "best"]
    stacker: LearnerName
    stacker_params: Params = {}
    refit: Literal["all", "folds"]
    final: Params = {}

    cluster: str | None = None
    #: On a cluster: Parquet with more rows is tuned on this many, and fitted across the workers.
    sample_rows: int | None = Field(None, ge=1_000)
    #: Whether that fit may listen on every interface although the workers keep to loopback.
    open_ports: bool = False

    approval: Literal["auto", "manual"] = "auto"
    floors: dict[str, float | dict[Label, float]] = {}

    spec: Spec | None = None
    #: The target's physical limits.
    range: Spec | None = None
    #: Whether the model may hold training rows.
    keep_rows: bool = True
    costs: Costs | None = None
    lot_rates: LotRates = LotRates()
    file_columns: dict[str, str] = {}

    @field_validator("name")
    @classmethod
    def _usable_name(cls, name: str | None) -> str | None:
        if name is not None and not _MODEL_NAME.fullmatch(name):
            raise ValueError(
                f"use up to 80 letters, digits, '_', '.' and '-', starting with a letter or "
                f"digit, not {name!r}."
            )
        return name

    @field_validator("metric")
    @classmethod
    def _main_metric(cls, name: str | None) -> str | None:
        if name not in (None, *_MAIN_METRICS, *(added := METRICS.installed())):
            hint = suggestion(str(name), [*_MAIN_METRICS, *added])
            raise ValueError(f"a model cannot be judged by {name!r}. {hint}")
        return name

    @field_validator("traces", mode="before")
    @classmethod
    def _trace_sources(cls, given: Any) -> list[str | pd.DataFrame]:
        return [str(each) if isinstance(each, Path) else each for each in as_sources(given)]

    @field_serializer("traces")
    def _locations(self, traces: list[Any]) -> list[str]:
        return [source for source in traces if isinstance(source, str)]

    @field_validator("trace_span", mode="before")
    @classmethod
    def _as_pairs(cls, given: Any) -> Any:
        """[start, end] is one span, and not a span for each of two sources."""
        is_pair = isinstance(given, list) and len(given) == 2 and "auto" not in given
        return [f"{given[0]},{given[1]}"] if is_pair and "," not in str(given[0]) else given

    @property
    def ids(self) -> list[str]:
        """`id` as a list. Its commas are split later, against the table."""
        return [self.id] if isinstance(self.id, str) else self.id or []

    @property
    def has_history(self) -> bool:
        """Whether a row's prediction draws on the rows before it."""
        return self.history or self.lab_delay is not None

    @property
    def reading(self) -> ReadOptions:
        return ReadOptions(**{key: getattr(self, key) for key in ReadOptions.model_fields})

    def model_name(self, target: str) -> str:
        """The given name, or else that of the data file, or else of the target."""
        if self.name:
            return self.name
        is_file = self.data is not None and self.query is None and Path(self.data).is_file()
        origin = Path(str(self.data)).name.split(".")[0] if is_file else target
        return re.sub(r"[^\w-]+", "-", origin).strip("-")[:80] or "model"


def built_in_recipes() -> list[str]:
    """The names of the recipes in conf/recipes."""
    return sorted(path.name.removesuffix(".yaml") for path in (CONF / "recipes").iterdir())


def _read_recipe(recipe: str | Path) -> dict[str, Any]:
    path = Path(recipe).expanduser()
    if not path.is_file():
        if str(recipe) not in built_in_recipes():
            raise not_found(
                path,
                f"The recipe {str(recipe)!r} is neither a file nor built in. "
                f"{suggestion(str(recipe), built_in_recipes())}",
            )
        return read_yaml(CONF / "recipes" / f"{recipe}.yaml")
    values = read_yaml(path)
    find_plugins_beside(path)

    def beside(location: Any) -> Any:
        if isinstance(location, list):
            return list(map(beside, location))
        is_path = isinstance(location, str) and location and "://" not in location
        return str(path.resolve().parent / Path(location).expanduser()) if is_path else location

    return values | {
        key: beside(values[key]) for key in ("data", "labels", "traces") if key in values
    }


def load_recipe(recipe: str | Path | None = None, /, **flags: Any) -> Recipe:
    """Resolve a recipe file or built-in name. A flag that is None was not given."""
    # Looking up a built-in name notices no clash, so every training checks for one here.
    for registry in (LEARNERS, TRANSFORMERS, METRICS):
        registry.installed()
    given = {
        key: str(value) if isinstance(value, Path) else value
        for key, value in flags.items()
        if value is not None
    }
    values = read_yaml(CONF / "defaults.yaml") | (_read_recipe(recipe) if recipe else {}) | given
    resolved = check(Recipe, values, f"the recipe {recipe}" if recipe else "the settings")
    # Now, since workers inherit the path and start before any learner is imported.
    for learner in (*resolved.learners, resolved.stacker):
        put_on_path(learner)
    return resolved
