"""What a result found, as data, and the one place where that becomes sentences."""

from collections.abc import Callable, Iterable
from decimal import ROUND_CEILING, Context
from string import Formatter
from typing import Any, NamedTuple

from leafbound.results.effect_sentences import EFFECT_SENTENCES
from leafbound.spelling import figure, listing, row_listing

NAMED_ROWS = 10
_APPROXIMATION, _SAMPLING = "(pattern that the model does not follow)", "(too few rows behind each prediction)"
_ACCURACY = (
    "On {{units}} that it has not seen, the model {}, and explains {{score:explained}} of the variance of the response."
)
_MISSES = _ACCURACY.format("typically misses by {mse:root} (out-of-bag root mean square error)")
_SENTENCES = {
    # How good the fit is.
    "constant": "The response is constant, so every prediction is that constant.",
    "accuracy": _MISSES,
    "count_accuracy": _MISSES + " Its mean Poisson deviance is {deviance:figure}.",
    "class_accuracy": _ACCURACY.format("has a Brier score of {mse:figure} (out of bag, summed over the classes)")
    + " Its log loss is {log_loss:figure}{auc:auc}.",
    "joint_accuracy": _ACCURACY.format(
        "has a mean squared error of {mse:figure} (out of bag, summed over the outputs)"
    ),
    # What limits it.
    "no_split": "No tree made a split, so the plain forest predicts the mean response everywhere.",
    "noise": "An estimated {noise:.0%} of the squared error is noise that these features cannot explain ({low:.0%} to "
    "{high:.0%}).",
    "noise_hidden": "An estimated {noise:.0%} of the squared error is noise, but these data cannot tell it from the "
    "model's own error: it may be anything up to {high:.0%}.",
    "error_shares": f"About {{approximation:.0%}} is approximation {_APPROXIMATION} and {{sampling:.0%}} is sampling "
    f"{_SAMPLING}, so {{term}} is the larger.",
    "doubling": "Twice the {units} would remove an estimated {estimate:share} of the squared error ({lower:share} to "
    "{upper:share}).",
    "forward": "Trained on earlier rows and judged on the next tenth, it typically misses by {mse:root}, against "
    "{oob_mse:root} out of bag. Expect the former of later rows; their intervals allow for it.",
    "joint_forward": "Trained on earlier rows and judged on the next tenth, its squared error is {mse:figure}, against "
    "{oob_mse:figure} out of bag. Expect the former of later rows; their intervals allow for it.",
    "steadied": "The latest level did not last in those trials, so a later row is predicted from a longer past.",
    "repeats": "The {rows:,} rows repeat more than chance explains. Copies are kept together, as {units:,} "
    "distinct rows, so that none is judged by its twin.",
    "likely_groups": "The rows look like {groups:,} groups, which agree in {columns:listing}. For a new group the "
    "error may be larger: to measure that, name those columns as the groups.",
    "wild": "Just {count:,} of the responses, in {rows:rows}{count:and_more} ({in_file:numbering}), "
    "{count:carry} {share:nearly_all} of the squared error. Without {count:them} the model would typically miss by an "
    "estimated {mse:root}, and explain {score:explained} of the variance. Answers about the mean keep "
    "{count:them}; quantiles and intervals for a new response come from a second fit that tames {count:them}.",
    "certified_risk": "Over {rows:training_rows}, the root mean square error about E[Y | x]{outputs:each} is certified "
    "to be at most {risk:root_up}, from a bias of at most {approximation:root_up} and a standard deviation of at most "
    "{sampling:root_up}; {term} is the larger term.",
    "assumed": "That assumes: {smoothness} {noise}",
    "stated": "The model was given these statements: {smoothness} {noise}",
    "statement_check": "{check}",
    # What to do next.
    "change_leaf_size": "Set min_samples_leaf to {best:,} instead of {used:,}, or leave it at 'auto': that would lower "
    "the squared error by about {gain:share}.",
    "check_rows": "Check the response in {rows:rows}{count:and_more} ({in_file:numbering}). Correcting mistakes there "
    "would remove an estimated {gain:nearly_all} of the squared error. A real value should stay, since the mean "
    "depends on it.",
    "use_boosted": "Use the boosted forest{outputs:each}: out of bag, its squared error is {gain:share} lower.",
    "more_rows": "Collect more {units}: twice as many would lower the squared error by about {gain:share}.",
    "fewer_shards": "Use half as many shards, if memory allows: that would lower the squared error by up to "
    "{gain:share}.",
    "new_features": "Measure new features: nothing else reaches the noise, which is {noise:.0%} of the squared error "
    "at the low end of its range.",
    "raise_statements": "Raise L, max_sd or both until the data no longer refute them, and fit again.",
    "change_scale": "Use cells of {multiple:g} times the volume, or leave partition and min_samples_leaf at 'auto': "
    "the certified risk would fall by about {gain:.0%}.",
    "avoid_cart": "Leave partition at 'auto'. CART spends half the rows on splits, which a certificate cannot use.",
    "restate": "{feature!r} accounts for {share:.0%} of the worst bias. State {euclidean:constant} if you can defend "
    "that; sensitivity() shows what L is worth.",
    "certify_more": "Collect more {units}. At the best rate, twice as many lower the certified risk by {gain:.0%}.",
    # Calibration.
    "no_slope": "The predictions are all the same, so there is no slope to test.",
    "slope": "Out of bag, the response rises by an estimated {slope:.3f} when the prediction rises by 1 "
    "({level:.0%} interval {lower:.3f} to {upper:.3f}).",
    "no_signal": "There is no evidence that higher predictions go with higher responses.",
    "calibrated": "That agrees with one for one.",
    "shrunken": "That is more than one for one: high predictions tend to be too low, and low ones too high.",
    "stretched": "That is less than one for one: high predictions tend to be too high, and low ones too low.",
    "too_high": "On average the predictions are too high by {bias:figure}.",
    "too_low": "On average the predictions are too low by {bias:figure}.",
    # New data.
    "worse_error": "The error is clearly worse on the new data: {new:root} against {old:root} out of bag.",
    "worse_brier": "The Brier score is clearly worse on the new data: {new:figure} against {old:figure} out of bag.",
    "too_narrow": "The intervals are too narrow for the new data: they hold {coverage:.1%} of the responses.",
    "shifted": "The new data differ from the training data, or the training rows come in groups that were not "
    "declared.",
    "later": "Of the new rows, {share:.0%} are later than the training rows. For the nearer of those, the forward "
    "check expected a root mean square error of {mse:root}.",
    "later_classes": "Of the new rows, {share:.0%} are later than the training rows. For the nearer of those, the "
    "forward check expected a Brier score of {mse:figure}.",
    "not_worse": "The new data are not clearly worse than the out-of-bag rows.",
    "outside": "Of the {rows:,} new rows, {share:.1%} are unlike the training data.",
    "none_moved": "No feature has clearly moved since training.",
    "moved": "Features that have moved since training, the furthest first: {features:listing}.",
    "move": "{feature!r} is {event} in {share:.0%} of the new rows, against {training_share:.0%} in training.",
    "short_segments": "By {by!r}, the intervals cover clearly too little in {segments:listing}.",
    "unknown_class": "Rows of a class that training did not have count as errors: there are {rows:,}.",
    **EFFECT_SENTENCES,
}
_FORMATS: dict[str, Callable[[Any], str]] = {
    "figure": figure,
    "listing": listing,
    "size": lambda value: figure(abs(value)),
    "moves": lambda value: "lowers" if value < 0 else "raises",
    "root": lambda square: figure(square**0.5),
    # A limit stays a limit only if it is rounded up.
    "root_up": lambda square: figure(float(Context(prec=4, rounding=ROUND_CEILING).create_decimal(square**0.5))),
    "explained": lambda score: f"{score:.0%}" if 0.005 < score < 0.995 else "none" if score < 0.5 else "over 99%",
    "training_rows": lambda rows: "the training rows" if rows is None else f"{rows:,} random training rows",
    "share": lambda share: f"{share:z.0%}" if abs(share) >= 0.02 else f"{share:z.1%}",
    "auc": lambda area: "" if area is None else f", and its AUC {area:.3f}",
    "each": lambda outputs: " for each output" if outputs > 1 else "",
    "nearly_all": lambda share: f"{min(share, 0.99):.0%}" + " or more" * (share > 0.99),
    "rows": lambda rows: row_listing(rows, NAMED_ROWS),
    "and_more": lambda count: f" and {count - NAMED_ROWS:,} more" if count > NAMED_ROWS else "",
    "numbering": lambda in_file: "as numbered in the file" if in_file else "counting from 0",
    "carry": lambda count: "carry" if count > 1 else "carries",
    "them": lambda count: "them" if count > 1 else "it",
    "constant": lambda euclidean: "a constant for each feature" if euclidean else "a smaller constant for it",
}


class _Wording(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        return _FORMATS[format_spec](value) if format_spec in _FORMATS else format(value, format_spec)


class Finding(NamedTuple):
    """`str` gives its sentence."""

    kind: str
    figures: dict[str, Any]

    def __str__(self) -> str:
        return _Wording().format(_SENTENCES[self.kind], **self.figures)


def found(kind: str, **figures: Any) -> Finding:
    return Finding(kind, figures)


def sentences(findings: Iterable[Finding]) -> tuple[str, ...]:
    return tuple(map(str, findings))


def next_steps(advice: Iterable[str]) -> str:
    return "What to do next:" + "".join(f"\n- {step}" for step in advice)
