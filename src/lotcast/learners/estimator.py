"""Any scikit-learn classifier or regressor as a learner, saved through skops."""

import pkgutil
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from lotcast.core.arrays import Array, Matrix, Predictions
from lotcast.core.dataset import Dataset
from lotcast.core.errors import UserError, listing
from lotcast.learners import get_learner
from lotcast.learners.base import Control, Deferred
from lotcast.storage import stored

#: Where scikit-learn defines the parts of fitted estimators that skops does not trust by itself.
_PART_MODULES = (
    "sklearn._loss.",
    "sklearn.calibration.",
    "sklearn.ensemble._hist_gradient_boosting.predictor.",
    "sklearn.feature_selection._",
    "sklearn.gaussian_process.",
    "sklearn.metrics._",
    "sklearn.model_selection._split.",
    "sklearn.neighbors._",
    "sklearn.neural_network._",
    "sklearn.tree._tree.",
    "sklearn.utils._bunch.",
)
_BOOSTER_PARTS = ("collections.OrderedDict", "lightgbm.basic.Booster", "xgboost.core.Booster")


def _is_sklearn_part(name: str) -> bool:
    if not name.startswith(_PART_MODULES) or ".tests." in name:
        return False
    # What such a module merely imports could be anything.
    module, _, attribute = name.rpartition(".")
    return getattr(pkgutil.resolve_name(f"{module}:{attribute}"), "__module__", None) == module


def _predict(model: Any, features: Array) -> Predictions:
    from sklearn.base import is_classifier

    method = model.predict_proba if is_classifier(model) else model.predict
    return np.asarray(method(features), np.float64).reshape(len(features), -1)


@stored("scikit-learn estimator")
@dataclass
class FittedEstimator:
    """A fitted estimator as a skops archive. Creating one checks its types and opens it."""

    learner: str
    archive: Array
    sklearn_version: str
    #: What stands in for missing values, if the estimator cannot take them.
    fill: Array | None

    def __post_init__(self) -> None:
        from skops import io

        learner, data = get_learner(self.learner), self.archive.tobytes()
        declared = learner.declared_types() if isinstance(learner, EstimatorLearner) else []
        try:
            types = io.get_untrusted_types(data=data)
            refused = [name for name in types if not (name in declared or _is_sklearn_part(name))]
            self._model = None if refused else io.loads(data, trusted=types)
        except Exception as error:
            raise UserError(
                f"The fitted {self.learner} cannot be opened ({type(error).__name__}: {error}). "
                f"It was saved with scikit-learn {self.sklearn_version}: install that version."
            ) from error
        if refused:
            raise UserError(
                f"The fitted {self.learner} holds {listing(refused)}, which a model may not load. "
                "If that is safe, list it in the estimator's TRUSTED_TYPES."
            )
        #: The top-level modules that opening it imports.
        self.libraries = {"sklearn", "skops", *(name.partition(".")[0] for name in types)}

    def predict(self, features: Matrix) -> Predictions:
        values = features.astype(np.float64)
        if self.fill is not None:
            values = np.where(np.isnan(values), self.fill, values)
        return _predict(self._model, values)


class EstimatorLearner:
    """Fits clones of an estimator. Its tags decide which tasks and transformers it gets."""

    def __init__(self, name: str, given: Any) -> None:
        from sklearn.base import clone
        from sklearn.utils import get_tags

        try:
            self._template = clone(given() if isinstance(given, type) else given)
            tags = get_tags(self._template)
        except (TypeError, AttributeError) as error:
            raise UserError(
                f"The estimator {name} cannot be set up ({error}). Create an instance of it in a "
                "module of your own, and name that: --learners module.instance."
            ) from error
        if tags.estimator_type not in ("classifier", "regressor"):
            raise UserError(f"{name} is neither a classifier nor a regressor. Name one that is.")
        self._name, self._is_savable = name, False
        self._trusted: Collection[str] = getattr(given, "TRUSTED_TYPES", ())
        self._seeds = [
            key
            for key, value in self._template.get_params().items()
            if key.endswith("random_state") and value is None
        ]
        scaling = "minmax" if tags.input_tags.positive_only else "standardize"
        spec = getattr(given, "SPEC", {})
        self.SPEC = {
            "random": bool(self._seeds),
            "transformers": ["encode" if tags.input_tags.allow_nan else scaling],
            **spec,
            "when": {"classification": tags.estimator_type == "classifier"} | spec.get("when", {}),
        }

    def declared_types(self) -> list[str]:
        """The types that the installed code vouches for. A model file has no say in them."""
        from skops import io

        own = io.get_untrusted_types(data=io.dumps(self._template))
        return [*own, *self._trusted, *_BOOSTER_PARTS]

    def fit(self, train: Dataset, params: dict[str, Any], control: Control) -> Deferred:
        from sklearn.base import clone
        from sklearn.calibration import CalibratedClassifierCV

        seeds = dict.fromkeys(self._seeds, control.seed % 2**32)
        model = clone(self._template).set_params(**seeds | params)
        if train.classes and not hasattr(model, "predict_proba"):
            model = CalibratedClassifierCV(model, cv=3, ensemble=False)
        model.fit(train.features.astype(np.float64), train.target)
        # Saving is slow, so only the first trial does it, to show early whether it works.
        if control.valid is not None and self._is_savable:
            control.record(0, _predict(model, control.valid.features.astype(np.float64)))
        return lambda: self._saved(model, train)

    def _saved(self, model: Any, train: Dataset) -> FittedEstimator:
        import sklearn
        from skops import io

        fill = None
        try:
            np.asarray_chkfinite(_predict(model, np.full((1, train.width), np.nan)))
        except ValueError:
            fill = np.nan_to_num(np.nanmean(train.features, axis=0))
        archive = np.frombuffer(io.dumps(model), np.uint8)
        fitted = FittedEstimator(self._name, archive, sklearn.__version__, fill)
        self._is_savable = True
        return fitted
