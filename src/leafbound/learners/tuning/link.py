"""The scale on which the boosted and smooth parts are fitted."""

from leafbound.estimands.estimand import Estimand
from leafbound.learners.boosted.fitting import race_links
from leafbound.learners.links import Link
from leafbound.spelling import figure


def settle_link(estimand: Estimand, asked: str, seed: int) -> Link:
    """The link that was asked for, if y allows it. "auto" goes by the kind of y, and then by held-out error."""
    if estimand.is_probability:
        return Link.SOFTMAX
    if estimand.sample.y.shape[1] > 1:
        return Link.IDENTITY
    lowest, highest = (float(end[0]) for end in estimand.sample.y_range)
    if asked == "auto":
        if lowest < highest == estimand.range.upper[0]:
            return Link.LOGIT
        return race_links(estimand.sample, seed, favour_log=estimand.is_count and (estimand.is_rate or lowest == 0))
    link, name = Link[asked.upper()], "y / exposure" if estimand.is_rate else "y"
    if link is Link.LOG and lowest < 0:
        raise ValueError(f"link='log' needs {name} to be 0 or more, but it falls to {figure(lowest)}.")
    if link is Link.LOGIT and (lowest < 0 or highest > 1):
        raise ValueError(
            f"link='logit' needs {name} from 0 to 1, but it runs from {figure(lowest)} to {figure(highest)}."
        )
    return link
