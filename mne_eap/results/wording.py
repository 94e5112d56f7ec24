"""Descriptions in words of models and cross-validation, from the reprs that a result stores."""

import ast
import re
from typing import Any

from ..io.text import join

_KERNELS = {"rbf": "an RBF", "poly": "a polynomial", "sigmoid": "a sigmoid", "linear": "a linear"}
_KERNEL_MACHINES = {
    "AdaptiveSVC": "support vector machine",
    "SVC": "support vector machine",
    "NuSVC": "nu-support vector machine",
    "LeastSquaresSVC": "least-squares support vector machine",
    "SVR": "support vector regression",
    "NuSVR": "nu-support vector regression",
    "KernelRidge": "ridge regression",
}
_MODELS = {
    "LinearDiscriminantAnalysis": "linear discriminant analysis",
    "QuadraticDiscriminantAnalysis": "quadratic discriminant analysis",
    "LogisticRegression": "logistic regression",
    "LinearRegression": "linear regression",
    "LinearSVC": "a linear support vector machine",
    "Ridge": "ridge regression",
    "RidgeClassifier": "a ridge classifier",
    "GaussianNB": "a Gaussian naive Bayes classifier",
    "RandomForestClassifier": "a random forest",
    "MDM": "a Riemannian minimum-distance-to-mean classifier",
}
_STEPS = {
    "StandardScaler": "standardised",
    "RobustScaler": "scaled by their median and interquartile range",
    "MinMaxScaler": "scaled to their range",
    "MaxAbsScaler": "scaled by their largest absolute value",
    "Scaler": "scaled channel by channel with MNE's Scaler",
    "PCA": "reduced to principal components",
    "CSP": "filtered by common spatial patterns",
    "Covariances": "turned into covariance matrices",
    "TangentSpace": "mapped to the Riemannian tangent space",
    "SelectKBest": "selected by a univariate score",
    "Vectorizer": "",
}
_WRAPPERS = {
    "LinearModel": "",
    "KernelModel": "",
    "CalibratedClassifierCV": "The model's outputs were calibrated as probabilities.",
    "TransformedTargetRegressor": "The target was transformed before fitting.",
}
_SPLITTERS = {
    "KFold": "{order} {n}-fold cross-validation",
    "StratifiedKFold": "{order}, stratified {n}-fold cross-validation",
    "GroupKFold": "grouped {n}-fold cross-validation",
    "StratifiedGroupKFold": "grouped, stratified {n}-fold cross-validation",
    "RepeatedKFold": "{repeats} repeats of {n}-fold cross-validation",
    "RepeatedStratifiedKFold": "{repeats} repeats of stratified {n}-fold cross-validation",
    "ShuffleSplit": "cross-validation on {n} random splits",
    "StratifiedShuffleSplit": "cross-validation on {n} stratified random splits",
    "LeaveOneOut": "leave-one-out cross-validation",
    "LeaveOneGroupOut": "leave-one-group-out cross-validation",
}
_VALUES = {
    ("gamma", "scale"): "gamma = 1 divided by the total variance",
    ("gamma", "auto"): "gamma = 1 divided by the number of features",
    ("class_weight", "balanced"): "classes weighted inversely to their sizes",
    ("shrinkage", "auto"): "Ledoit-Wolf shrinkage",
}
# These parameters are not reported: they do not affect the result, or the model's name gives them.
_UNSAID = ("kernel", "n_jobs", "verbose", "copy", "cache_size", "decision_function_shape", "info")


def read_call(text: str) -> tuple[str, dict[str, str]]:
    """Parse a repr into its class name and the text of each keyword argument. Nothing is run."""
    try:
        call: Any = ast.parse(re.sub(r"<[^<>]*>", "...", text), mode="eval").body
        return call.func.id, {each.arg: ast.unparse(each.value) for each in call.keywords}
    except SyntaxError, AttributeError:
        return text.partition("(")[0], {}


def is_model(text: str) -> bool:
    """Return whether a repr is that of a known classifier or regressor."""
    return read_call(text)[0] in _MODELS | _KERNEL_MACHINES


def describe_steps(steps: list[str], tuned: list[str]) -> tuple[str, list[str]]:
    """Describe a pipeline, given the repr of each step.

    Return a phrase for the final model, with the parameters that are not in ``tuned``, and
    sentences for the other steps.
    """
    *earlier, (name, params) = map(read_call, steps)
    inner = next(
        (params[key] for key in ("model", "estimator", "regressor") if key in params), None
    )
    if name == "Pipeline" and "steps" in params:
        pairs: Any = ast.parse(params["steps"], mode="eval").body
        return describe_steps(
            steps[:-1] + [ast.unparse(each.elts[1]) for each in pairs.elts], tuned
        )
    if name in _WRAPPERS and inner is not None:
        machine, sentences = describe_steps([*steps[:-1], inner], tuned)
        return machine, sentences + [_WRAPPERS[name]] * bool(_WRAPPERS[name])
    machine = _MODELS.get(name, f"the estimator {name}")
    if name in _KERNEL_MACHINES:
        kernel = params.get("kernel", "linear" if name == "KernelRidge" else "rbf").strip("'")
        article = "a tuned" if "kernel" in tuned else _KERNELS.get(kernel, f"a {kernel}")
        machine, params = (
            f"{article}-kernel {_KERNEL_MACHINES[name]}",
            _defaults(name, kernel) | params,
        )
    elif name in ("Ridge", "RidgeClassifier", "LinearSVC"):
        params = {"alpha" if "Ridge" in name else "C": "1"} | params
    changes = [
        words + _describe_params(own, [])
        for step, own in earlier
        if (words := _STEPS.get(step, f"transformed by {step}"))
    ]
    sentences = [f"The features were {', then '.join(changes)}."] * bool(changes)
    return machine + ("" if name == "AdaptiveSVC" else _describe_params(params, tuned)), sentences


def _defaults(name: str, kernel: str) -> dict[str, str]:
    """Return the default parameters that a paper should report but a repr omits."""
    is_ridge = name == "KernelRidge"
    params = {"alpha": "1"} if is_ridge else {"nu": "0.5"} if name == "NuSVC" else {"C": "1"}
    if kernel != "linear":
        params["gamma"] = "auto" if is_ridge else "scale"
    if kernel == "poly":
        params["degree"] = "3"
    return params | ({"epsilon": "0.1"} if name == "SVR" else {})


def _describe_params(params: dict[str, str], tuned: list[str]) -> str:
    parts = []
    for key, text in params.items():
        value = re.sub(r"\d*\.\d+(e-?\d+)?", lambda match: f"{float(match[0]):.3g}", text).strip(
            "'"
        )
        value = value.replace(" / n_features", " divided by the number of features")
        if key not in (*_UNSAID, *tuned) and "..." not in value:
            parts.append(
                _VALUES.get((key, value), f"{key.removeprefix('n_').replace('_', ' ')} = {value}")
            )
    return f" ({', '.join(parts)})" * bool(parts)


def describe_splitter(cv: int | str) -> str:
    """Name a cross-validation scheme, given its number of folds or the repr of its splitter."""
    if isinstance(cv, int):
        return f"{cv}-fold cross-validation"
    name, params = read_call(cv)
    if name not in _SPLITTERS:
        return f"cross-validation with {name}"
    order = "shuffled" if params.get("shuffle") == "True" else "unshuffled"
    return _SPLITTERS[name].format(
        order=order, n=params.get("n_splits"), repeats=params.get("n_repeats")
    )


def name_metric(name: str) -> str:
    """Return the name of a metric as a paper would write it."""
    names = {
        "roc_auc": "the area under the ROC curve (AUC)",
        "pearson": "Pearson's correlation of the predictions with the target",
        "r2": "the coefficient of determination (R²)",
        "f1": "the F1 score",
        "score": "a custom score",  # an unnamed function, or the estimator's own score method
        "neg_mean_squared_error": "the negative mean squared error",
    }
    return names.get(name, name.replace("_", " "))


def quote(names: list[Any]) -> str:
    """Join user-given names into a list for a sentence, each in quotation marks."""
    return join([f"“{name}”" for name in names])
