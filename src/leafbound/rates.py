"""Calculators for risk bounds, rates, scales and sample sizes. None of them needs data."""

from leafbound.theory.critical import critical_value, half_width
from leafbound.theory.designs import (
    GridFacts,
    MedianFacts,
    MondrianFacts,
    RandomOccupancy,
    grid_facts,
    median_facts,
    mondrian_facts,
    random_occupancy,
)
from leafbound.theory.linear import best_linear_risk
from leafbound.theory.rates import (
    RiskBound,
    limiting_term,
    minimax_exponent,
    random_diameter_bound,
    risk_bound,
    risk_exponent,
)
from leafbound.theory.scale import OptimalScale, optimal_scale, rows_needed

__all__ = [
    "GridFacts",
    "MedianFacts",
    "MondrianFacts",
    "OptimalScale",
    "RandomOccupancy",
    "RiskBound",
    "best_linear_risk",
    "critical_value",
    "grid_facts",
    "half_width",
    "limiting_term",
    "median_facts",
    "minimax_exponent",
    "mondrian_facts",
    "optimal_scale",
    "random_diameter_bound",
    "random_occupancy",
    "risk_bound",
    "risk_exponent",
    "rows_needed",
]
