"""Whitted ray tracer for reflective spheres on a chequered floor, with shadows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

LIGHT = np.array([5.0, 8.0, -4.0])
SKY = np.array([0.45, 0.6, 0.9])
EPS = 1e-6


def dot(a: Array, b: Array) -> Array:
    out: Array = np.einsum("...i,...i->...", a, b)
    return out


def normalise(v: Array) -> Array:
    unit: Array = v / np.linalg.norm(v, axis=-1, keepdims=True)
    return unit


@dataclass
class Sphere:
    centre: Array
    radius: float
    colour: Array
    mirror: float

    def intersect(self, origin: Array, direction: Array) -> Array:
        offset = origin - self.centre
        b = dot(offset, direction)
        disc = b**2 - dot(offset, offset) + self.radius**2
        t = -b - np.sqrt(np.maximum(disc, 0))
        return np.where((disc > 0) & (t > EPS), t, np.inf)


def distances(scene: list[Sphere], origin: Array, direction: Array) -> Array:
    """Distance to every object; the last row is the floor."""
    with np.errstate(divide="ignore", invalid="ignore"):
        floor = -origin[:, 1] / direction[:, 1]
    floor[~((floor > EPS) & (floor < 40))] = np.inf
    return np.array([*(s.intersect(origin, direction) for s in scene), floor])


def trace(scene: list[Sphere], origin: Array, direction: Array, depth: int) -> Array:
    colour: Array = SKY * (1 - 0.6 * np.abs(direction[:, 1:2]))
    t = distances(scene, origin, direction)
    hit = np.isfinite(t).any(axis=0)
    if not hit.any():
        return colour
    nearest = t[:, hit].argmin(axis=0)
    d = direction[hit]
    point = origin[hit] + t[:, hit].min(axis=0)[:, None] * d

    normal = np.tile([0.0, 1.0, 0.0], (len(point), 1))
    odd = np.floor(point[:, [0, 2]]).sum(axis=1) % 2 == 1
    albedo = np.where(odd[:, None], [0.2, 0.2, 0.25], [0.9, 0.9, 0.8])
    mirror = np.full(len(point), 0.15)
    for k, sphere in enumerate(scene):
        on = nearest == k
        normal[on] = normalise(point[on] - sphere.centre)
        albedo[on] = sphere.colour
        mirror[on] = sphere.mirror

    point += 1e-4 * normal
    to_light = normalise(LIGHT - point)
    lit = distances(scene, point, to_light).min(axis=0) > np.linalg.norm(LIGHT - point, axis=1)
    diffuse = np.clip(dot(normal, to_light), 0, 1) * lit
    specular = np.clip(dot(normal, normalise(to_light - d)), 0, 1) ** 50 * lit
    shade = albedo * (0.1 + diffuse[:, None]) + specular[:, None]
    if depth > 0:
        bounce = normalise(d - 2 * dot(d, normal)[:, None] * normal)
        shade += mirror[:, None] * (trace(scene, point, bounce, depth - 1) - shade)
    colour[hit] = shade
    return colour


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(16)
    scene = []
    for angle in np.linspace(0, 2 * np.pi, 6, endpoint=False):
        radius = rng.uniform(0.5, 0.9)
        centre = np.array([2.2 * np.cos(angle), radius, 2.2 * np.sin(angle)])
        scene.append(Sphere(centre, radius, rng.uniform(0.1, 1, 3), rng.uniform(0.1, 0.7)))
    return scene, np.array([0.7, 2.6, -6.3]), 360, 240


def run(scene: list[Sphere], eye: Array, width: int, height: int) -> tuple[Array, float]:
    forward = normalise(np.array([0.0, 0.4, 0.0]) - eye)
    right = normalise(np.cross([0.0, 1.0, 0.0], forward))
    up = np.cross(forward, right)
    u, v = np.meshgrid(np.linspace(-1, 1, width), np.linspace(1, -1, height) * height / width)
    rays = normalise(1.6 * forward + u[..., None] * right + v[..., None] * up).reshape(-1, 3)
    image = trace(scene, np.broadcast_to(eye, rays.shape), rays, 2).reshape(height, width, 3)
    luminance = image @ [0.2126, 0.7152, 0.0722]
    return (image / (1 + image)) ** (1 / 2.2), float(np.exp(np.log(luminance).mean()))
