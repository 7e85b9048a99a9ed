"""The page about a treatment, for a reader who must decide on it."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from leafbound.effects.assumptions import SIGNIFICANCE, change_name
from leafbound.effects.averages import Effects, average_effect
from leafbound.effects.diagnosis import LEVEL, EffectDiagnosis
from leafbound.effects.scores import targets_of
from leafbound.effects.targeting import Heterogeneity
from leafbound.estimators.causal import CausalForest
from leafbound.estimators.studies import read_subgroups
from leafbound.plots.canvas import Axes, name_axes, shorten
from leafbound.report.images import render
from leafbound.report.layout import Listing, Page, Section
from leafbound.report.spelling import percent, quoted, rounded
from leafbound.report.verdict import Score, Verdict, particulars
from leafbound.results.findings import Finding, sentences
from leafbound.results.values import MANY_ROWS

_SHOWN_FEATURES, _SHOWN_ARMS, _SHOWN_GROUPS = 3, 6, 12
# With fewer units, nothing can be learned of whom the treatment helps.
_UNITS_FOR_TARGETING = 30


def effects_page(estimator: CausalForest, test: Any, cost: Any, lower_is_better: bool) -> Page:
    return _Writer(estimator, cost, lower_is_better).page(test)


class _Writer:
    def __init__(self, estimator: CausalForest, cost: Any, lower_is_better: bool) -> None:
        self.forest, self.model, self.cost, self.lower_is_better = estimator, estimator._model, cost, lower_is_better
        self.study, self.diagnoses = self.model.study, _listed(estimator.diagnose())
        self.metadata = {"target": self.model.schema.response} | getattr(estimator, "metadata_", {})
        fewest = min(each.model.sample.unit_count for each in self.model.comparisons)
        self.can_target = fewest >= _UNITS_FOR_TARGETING
        self.varying: list[Heterogeneity] = (
            _listed(estimator.heterogeneity(lower_is_better=lower_is_better)) if self.can_target else []
        )

    def page(self, test: Any) -> Page:
        name, target = self.study.treatment.name or "the treatment", self.metadata.get("target") or "the outcome"
        sections = [self._averages(), *self._subgroups(), *self._targeting(), *self._policy(), *self._new_study(test)]
        sections += [self._overlap(), *self._confounding()]
        is_refuted = any(each.model.check and each.model.check.refuted for each in self.model.comparisons)
        return Page(
            title=f"The effect of {shorten(name, 40)} on {shorten(target, 40)}",
            particulars=particulars(self.forest, self.study.sample, self.metadata),
            basis="refuted" if is_refuted else "estimated",
            verdict=self._verdict(),
            sections=sections,
        )

    def _verdict(self) -> Verdict:
        first: EffectDiagnosis = self.diagnoses[0]
        lead = " ".join(sentence for each in self.diagnoses for sentence in sentences(each.average.findings))
        scores = [Score(_signed(each.average.estimate), self._about(k)) for k, each in enumerate(self.diagnoses[:3])]
        if len(self.diagnoses) == 1:
            scores.append(Score(_span(first.average), "the range that the data allow (95% interval)"))
            for each in self.varying:
                varies = "Yes" if each.p_value < SIGNIFICANCE else "Not clearly"
                scores.append(Score(varies, "does the effect differ from one kind of row to another?"))
        concerns = ("thin_arm", "thin_dose", "safer_averages", "leftover", "small_arm", "unlike_propensity")
        limits = [each for told in self.diagnoses for each in told.findings if each.kind in concerns]
        unsure = max(np.sqrt(told.approximation + told.sampling) for told in self.diagnoses)
        single = (
            f"The effect for one kind of row is less sure than the average: it is typically off by {rounded(unsure)}."
        )
        trust = _distinct([each for told in self.diagnoses for each in told.assumptions])
        advice = _distinct([step for told in self.diagnoses for step in told.steps])
        return Verdict(lead, scores, [*_distinct(limits), single], [], tuple(advice), [" ".join(trust)])

    def _about(self, k: int) -> str:
        return f"the average effect of {change_name(self.study, k)}"

    def _averages(self) -> Section:
        populations = {"all": "everyone", "treated": "the treated", "untreated": "the untreated"}
        populations |= {"compliers": "those whom the instrument moves", "overlap": "those most comparable"}
        answers = {over: average_effect(self.model, over, None, LEVEL) for over in targets_of(self.study)}
        arms = [f": {quoted(arm)}" * (len(self.diagnoses) > 1) for arm in self.study.compared]
        rows = [
            [populations[over] + arm, *cells]
            for over, answer in answers.items()
            for arm, cells in zip(arms, _cells(answer), strict=True)
        ]
        return Section(
            "Does it work?",
            "The first line is what would change if everyone were treated, against no one.",
            "The other lines average over other populations. They differ if the effect does, and if some kinds of row "
            "were more often treated. An interval that holds zero leaves open that there is no effect.",
            [],
            [Listing("The average effect", ["over", "effect", "95% interval"], rows)],
        )

    def _subgroups(self) -> Iterator[Section]:
        importances, images, names = self.forest.feature_importances_, [], self.model.schema.names
        for j in np.argsort(-importances, kind="stable")[:_SHOWN_FEATURES] if self.can_target else ():
            by = read_subgroups(self.study, int(j), _SHOWN_GROUPS, fewest_rows=2 * MANY_ROWS)
            with suppress(ValueError):  # No subgroup of this feature has both arms.
                answer = average_effect(self.model, "all", by, LEVEL)
                draw = partial(_draw_subgroups, answer, names[j])
                images.append(render(draw, f"The effect by {names[j]}", 3.6, 1.2 + 0.28 * len(answer)))
        if images:
            findings = [self._named(k, each.verdict[0]) for k, each in enumerate(self.varying)]
            yield Section(
                "For whom?",
                "\n".join(findings),
                "Each dot is the average effect in one subgroup, and each bar its 95% interval. These features were "
                "chosen because the effect seemed to differ most by them, so trust the test above before the pictures.",
                images,
            )

    def _targeting(self) -> Iterator[Section]:
        for k, each in enumerate(self.varying[:_SHOWN_ARMS]):
            yield Section(
                self._named(k, "Does targeting pay?"),
                each.verdict[1],
                "The model ranks rows that it has not seen. The curve is how much better the effect is among those at "
                "the top than among all. If its band holds zero throughout, ranking is no better than a lottery.",
                [render(each.plot, "The gain from treating first those who rank highest")],
            )

    def _policy(self) -> Iterator[Section]:
        if not self.can_target:
            return
        policy = self.forest.policy(2, self.cost, lower_is_better=self.lower_is_better)
        rows = [
            [rule, name, percent(share)]
            for rule, name, share in zip(policy.rules, policy._names, policy.shares, strict=True)
        ]
        better = "lower" if self.lower_is_better else "higher"
        cost = "treating costs nothing" if self.cost == 0 else f"treating one row costs {self.cost} in its units"
        yield Section(
            "Whom to treat",
            " ".join(policy.verdict),
            f"This takes a {better} outcome to be better, and supposes that {cost}.",
            [],
            [Listing("The rule", ["if", "give", "share of rows"], rows)],
        )

    def _new_study(self, test: Any) -> Iterator[Section]:
        if test is None:
            return
        if not isinstance(test, tuple | list) or len(test) != 3 or not isinstance(test[2], dict):
            raise TypeError("For a causal forest, test must be (X, y, keywords), with a dict that holds the treatment.")
        results = self.forest.evaluate(*test[:2], **test[2], lower_is_better=self.lower_is_better)
        for k, each in enumerate(_listed(results)[:_SHOWN_ARMS]):
            yield Section(
                self._named(k, "In the new study"),
                " ".join(each.verdict),
                "The model saw none of these rows. The curve is the gain from its ranking of them.",
                [render(each.plot, "The gain from the model's ranking of the new rows")],
            )

    def _overlap(self) -> Section:
        overlap = self.forest.overlap()
        images = [render(overlap.plot, "The propensity within each arm", 3.6, 2.6)]
        if len(overlap.balance.term):
            images.append(render(overlap.balance.plot, "The balance of the features", 3.6, 2.6))
        return Section(
            "Is like compared with like?",
            " ".join(overlap.verdict),
            "The propensity is the treatment that a row's features lead one to expect. Arms should share its range. "
            "Imbalance is a feature's gap between the arms, in standard deviations. It should end in the shaded band.",
            images,
        )

    def _confounding(self) -> Iterator[Section]:
        if self.study.known is not None:
            return
        for k, each in enumerate(_listed(self.forest.confounding())[:_SHOWN_ARMS]):
            yield Section(
                self._named(k, "Could something else explain it?"),
                " ".join(each.verdict),
                "If the treatment was assigned at random, nothing could. Otherwise ask whether anything unmeasured "
                "might be as strong as a point on these curves.",
                [render(each.plot, "The strength at which a confounder would explain the effect away")],
            )

    def _named(self, k: int, text: str) -> str:
        return f"{quoted(self.study.compared[k])}: {text}" if len(self.diagnoses) > 1 else text


def _listed(result: Any) -> list[Any]:
    return list(result.values()) if isinstance(result, dict) else [result]


def _distinct(findings: list[Finding]) -> list[str]:
    return list(dict.fromkeys(sentences(findings)))


def _signed(value: float) -> str:
    return "+" * (value > 0) + rounded(value)


def _span(answer: Effects) -> str:
    return _cells(answer)[0][1]


def _cells(answer: Effects) -> list[list[str]]:
    figures = np.reshape([answer.estimate, answer.lower, answer.upper], (3, -1)).T.tolist()
    return [
        [_signed(estimate), f"{rounded(lower)} to {rounded(upper)}" if np.isfinite(upper - lower) else "unbounded"]
        for estimate, lower, upper in figures
    ]


def _draw_subgroups(answer: Effects, feature: str, ax: Axes) -> None:
    name_axes(answer.plot(ax), "effect (estimated)", feature)
