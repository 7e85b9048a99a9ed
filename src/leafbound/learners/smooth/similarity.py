"""The Cauchy kernel k(z, c) = 1 / (1 + |z - c|²).

It is a mixture of Gaussian kernels of all widths, so it forgives a wrong length scale, and it needs no
exponential. Landmarks are stored by coordinate, (rank, landmarks), so that loops over them become vector code.
"""

import numpy as np

from leafbound.runtime.arrays import Floats
from leafbound.runtime.kernels import kernel, step


def similarities(points: Floats, landmarks: Floats) -> Floats:
    """k for each of (points, rank) and each of (landmarks, rank)."""
    matrix = np.empty((len(points), len(landmarks)))
    _fill(np.ascontiguousarray(points), np.ascontiguousarray(landmarks.T), matrix)
    return matrix


def gradients(points: Floats, landmarks: Floats, alpha: Floats) -> Floats:
    """The gradient of Σ α k(z, c) at each point."""
    sums = similarities(points, landmarks) ** 2 @ (alpha[:, None] * np.column_stack([landmarks, np.ones(len(alpha))]))
    return 2 * (sums[:, :-1] - points * sums[:, -1:])


@step
def fill_row(points: Floats, point: int, landmarks: Floats, matrix: Floats, row: int) -> None:
    """Write the similarities of one point into a row of the matrix."""
    rank, count = landmarks.shape
    for landmark in range(count):
        matrix[row, landmark] = 1.0
    # Four axes at a pass, since the loop is bound by loading and storing the row.
    for a in range(0, rank - 3, 4):
        z0, z1, z2, z3 = points[point, a], points[point, a + 1], points[point, a + 2], points[point, a + 3]
        for c in range(count):
            first = (z0 - landmarks[a, c]) ** 2 + (z1 - landmarks[a + 1, c]) ** 2
            matrix[row, c] += first + ((z2 - landmarks[a + 2, c]) ** 2 + (z3 - landmarks[a + 3, c]) ** 2)
    for a in range(rank - rank % 4, rank):
        z = points[point, a]
        for c in range(count):
            matrix[row, c] += (z - landmarks[a, c]) ** 2
    for landmark in range(count):
        matrix[row, landmark] = 1.0 / matrix[row, landmark]


@kernel
def _fill(points: Floats, landmarks: Floats, matrix: Floats) -> None:
    for point in range(len(points)):
        fill_row(points, point, landmarks, matrix, point)
