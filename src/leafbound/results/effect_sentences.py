"""The sentences of findings about treatment effects. `findings.py` fills them in."""

_INTERVAL = " ({level:.0%} interval {lower:figure} to {upper:figure})."
EFFECT_SENTENCES = {
    # The average.
    "average_effect": "On average, {change} {estimate:moves} {outcome} by an estimated {estimate:size}" + _INTERVAL,
    "effect_unclear": "The data are also consistent with no effect on average.",
    "effect_spread": "From row to row the estimated effect has a standard deviation of {spread:figure}, and each is "
    "typically off by {risk:root} ({basis}).",
    "effect_shares": "About {share:.0%} of that squared error is approximation (pattern that the model does not "
    "follow), and the rest is sampling (too few {units} behind each effect).",
    "groups_differ": "The effect differs by {by!r} (p = {p_value:.2g}).",
    "groups_agree": "There is no clear evidence that the effect differs by {by!r} (p = {p_value:.2g}).",
    "no_comparison": "In {groups:listing} there are too few {units} of one arm to measure an error.",
    # What it rests on.
    "assumes_random": "This assumes that the {what} was assigned with the stated propensity.",
    "assumes_measured": "This assumes that the features hold everything that bears on both the {what} and the outcome.",
    "assumes_before": "No feature may be a consequence of the treatment, and no row's treatment may affect the outcome "
    "of a row outside its group.",
    "assumes_instrument": "The instrument must move the outcome only through the treatment. The effect at given "
    "features is that among the rows whose treatment it moves.",
    "assumes_statements": "Certified effects also assume: {statements}",
    "assumes_line": "The outcome is taken to follow a straight line in the dose, at given features.",
    "straight": "The data agree with that (p = {p_value:.2g}).",
    "curved": "The data contradict that (p = {p_value:.2g}): the response is curved. Each effect is then a mean slope "
    "over the doses seen, and does not hold for any one step.",
    "strong_instrument": "The instrument is strong enough: its F statistic is {strength:figure}.",
    "weak_instrument": "The instrument is weak: its F statistic is {strength:figure}. Intervals allow for that, and "
    "may be unbounded.",
    "thin_arm": "The arm {arm!r} lacks overlap: {share:.0%} of the {population} have almost no comparable row in it, "
    "so their effect is extrapolated. The interval allows for that.",
    "thin_dose": "For {share:.0%} of the rows the {cause}, so their effect is extrapolated. The interval allows for "
    "that.",
    "safer_averages": "The data do support the averages over {targets:listing}.",
    "leftover": "The features bear on the {what} and the outcome in ways that these {units} show only in part, which "
    "may move every effect by about {size:figure}. The intervals allow for that much, but not for a pattern too fine "
    "to show at all.",
    "small_arm": "The arm {arm!r} is worth only {size:,.0f} {units}.",
    "good_overlap": "Overlap is good: nearly every row has comparable rows with another {what}.",
    "known_propensity": "The propensity was given, and is used as it is.",
    "trimmed": "The propensity was fitted out of bag, and trimmed for {rows:,} of the {total:,} rows.",
    "unlike_propensity": "The arm {arm!r} has {share:.1%} of the rows, and the propensity gives it {stated:.1%}. "
    "Chance does not explain that, and the effects are wrong if the propensity is.",
    "balance": "The largest imbalance is {before:.2f} before adjustment, in {first!r}, and {after:.2f} after, in "
    "{second!r}. Under 0.1 is good.",
    "robustness": "To explain the average away, an unmeasured cause would have to account for {value:share} of what "
    "the features leave of both the {what} and the outcome. At {limit:share}, the interval would reach zero.",
    "measured_strength": "For comparison, all the features together account for {treatment:share} of the {what} and "
    "{outcome:share} of the outcome.",
    # Whom it helps.
    "varies": "The effect varies with the features (p = {p_value:.2g}, on {units} that the ranking had not seen).",
    "may_not_vary": "There is no clear evidence that the effect varies with the features (p = {p_value:.2g}).",
    "targeting": "In the {share:.0%} that rank first, the gain over the average effect is {estimate:figure}"
    + _INTERVAL,
    "policy_value": "On {rows:,} rows that did not choose it, this policy gains an estimated {estimate:figure} a row "
    "over giving everyone {control}, net of cost" + _INTERVAL,
    "policy_gain": "It gains {estimate:figure} over giving everyone {uniform}" + _INTERVAL,
    "effect_predicted": "The model predicted an average of {predicted:figure} for these rows.",
    "effect_slope": "The effect rises by {estimate:figure} when the model's rises by 1" + _INTERVAL,
    # What to do next.
    "more_of_arm": "Collect more {units} of the arm {arm!r}: each is worth far more than one of the other.",
    "more_overlap": "Where overlap is thin, collect comparable rows, or report another average.",
    "stronger_instrument": "Find a stronger instrument, or make it the treatment, and report its own effect.",
    "dose_as_arms": "Cut the dose into a few arms, and name one as the control.",
    "more_for_effects": "Collect more {units}, or measure features that predict the outcome: either makes every "
    "effect surer.",
}
