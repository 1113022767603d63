"""Vectors for kernels. They are tuples, which stay in registers, where an array is allocated."""

import numpy as np

from ..utils.arrays import Array
from ..utils.kernels import inlined

Vector = tuple[float, float, float]


def as_vector(values: Array) -> Vector:
    """Return an array (3,) as a kernel takes it."""
    x, y, z = map(float, values)
    return x, y, z


@inlined
def vector_at(vectors: Array, n: int) -> Vector:
    """Return one of some vectors (N, 3)."""
    return np.float64(vectors[n, 0]), np.float64(vectors[n, 1]), np.float64(vectors[n, 2])


@inlined
def dot(a: Vector, b: Vector) -> float:
    """Return the dot product."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    """Return the cross product."""
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def scaled(a: Vector, factor: float) -> Vector:
    """Return `factor * a`."""
    return factor * a[0], factor * a[1], factor * a[2]


@inlined
def plus(a: Vector, factor: float, b: Vector) -> Vector:
    """Return `a + factor * b`."""
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@inlined
def normalized(a: Vector) -> Vector:
    """Return the vector at length 1. A zero vector stays zero."""
    return scaled(a, 1 / np.sqrt(dot(a, a) + 1e-24))


@inlined
def perpendicular(a: Vector, axis: Vector) -> Vector:
    """Return the unit vector nearest to `a` that is perpendicular to a unit `axis`."""
    return normalized(plus(a, -dot(a, axis), axis))
