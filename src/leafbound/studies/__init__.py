"""How error falls as rows are added: on problems whose answer is known, and on a user's table."""

from leafbound.studies.learning import Gains, LearningCurve, learning_curve
from leafbound.studies.problems import PROBLEMS, Problem
from leafbound.studies.rates import Exponents, RateStudy, rate_study

__all__ = ["PROBLEMS", "Exponents", "Gains", "LearningCurve", "Problem", "RateStudy", "learning_curve", "rate_study"]
