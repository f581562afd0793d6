"""Backbone ensemble built from torsions: fluctuations, hydrogen bonds and exposure."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# bond length to the previous atom (angstrom) and angle at that atom (degrees)
GEOMETRY = {"N": (1.329, 116.2), "CA": (1.458, 121.7), "C": (1.525, 111.2)}
RADII = {"N": 1.65, "CA": 1.87, "C": 1.76, "O": 1.4}
BASINS = {"H": (-60, -45), "E": (-120, 135), "P": (-70, 145), "L": (60, 40)}


def unit(v: Array) -> Array:
    return np.asarray(v / np.linalg.norm(v, axis=-1, keepdims=True))


def place(a: Array, b: Array, c: Array, length: float, angle: float, torsion: float) -> Array:
    theta, chi = np.deg2rad([angle, torsion])
    along = unit(c - b)
    normal = unit(np.cross(b - a, along))
    frame = np.column_stack([along, np.cross(normal, along), normal])
    local = np.array([-np.cos(theta), np.sin(theta) * np.cos(chi), np.sin(theta) * np.sin(chi)])
    return np.asarray(c + length * frame @ local)


def build(torsions: Array) -> dict[str, Array]:
    chain = [np.array([-0.527, 1.359, 0]), np.zeros(3), np.array([1.525, 0, 0])]
    for psi, phi in zip(torsions[:-1, 1], torsions[1:, 0], strict=True):
        for name, torsion in zip(GEOMETRY, (psi, 180.0, phi), strict=True):
            a, b, c = chain[-3:]
            chain.append(place(a, b, c, *GEOMETRY[name], torsion))
    n, ca, c = (np.array(chain[i::3]) for i in range(3))
    oxygen = c[:-1] + 1.231 * unit(unit(c[:-1] - ca[:-1]) + unit(c[:-1] - n[1:]))
    last = place(n[-1], ca[-1], c[-1], 1.231, 120.5, torsions[-1, 1] + 180)
    return {"N": n, "CA": ca, "C": c, "O": np.vstack([oxygen, last])}


def cdist(a: Array, b: Array) -> Array:
    return np.asarray(np.linalg.norm(a[:, None] - b[None], axis=-1))


def superpose(mobile: Array, fixed: Array) -> Array:
    mobile = mobile - mobile.mean(axis=0)
    u, _, vt = np.linalg.svd(mobile.T @ (fixed - fixed.mean(axis=0)))
    if np.linalg.det(u @ vt) < 0:
        u[:, -1] *= -1
    return np.asarray(mobile @ u @ vt)


def hydrogen_bonds(atoms: dict[str, Array]) -> set[tuple[int, int]]:
    """(acceptor, donor) residue pairs by the DSSP energy."""
    c, o, n = atoms["C"], atoms["O"], atoms["N"][1:]
    h = n + unit(c - o)[:-1]
    energy = 27.888 * (1 / cdist(o, n) + 1 / cdist(c, h) - 1 / cdist(o, h) - 1 / cdist(c, n))
    return {(i, j + 1) for i, j in np.argwhere(energy < -0.5).tolist() if abs(j + 1 - i) > 2}


def exposed_area(atoms: dict[str, Array], probe: float = 1.4, points: int = 96) -> Array:
    """Shrake-Rupley area of each residue."""
    k = np.arange(points) + 0.5
    z, azimuth = 1 - 2 * k / points, np.pi * (1 + 5**0.5) * k
    ring = np.sqrt(1 - z**2)
    sphere = np.c_[ring * np.cos(azimuth), ring * np.sin(azimuth), z]
    xyz = np.concatenate(list(atoms.values()))
    radii = np.repeat([RADII[name] + probe for name in atoms], len(atoms["CA"]))
    touching = (cdist(xyz, xyz) < radii[:, None] + radii) & ~np.eye(len(xyz), dtype=bool)
    area = []
    for centre, r, near in zip(xyz, radii, touching, strict=True):
        buried = (cdist(centre + r * sphere, xyz[near]) < radii[near]).any(axis=1)
        area.append(4 * np.pi * r**2 * (1 - buried.mean()))
    return np.asarray(np.reshape(area, (len(atoms), -1)).sum(axis=0))


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(53)
    fold = "PP" + "H" * 14 + "LPEP" + "H" * 12 + "LEEP"
    spread = np.array([4.0 if code == "H" else 12.0 for code in fold])
    noise = rng.standard_normal((6, len(fold), 2)) * spread[:, None]
    return (np.array([BASINS[code] for code in fold]) + noise,)


def run(torsions: Array) -> tuple[Array, Array, Array, Array, float]:
    models = [build(t) for t in torsions]
    mean = models[0]["CA"]
    for _ in range(3):
        fitted = np.array([superpose(m["CA"], mean) for m in models])
        mean = fitted.mean(axis=0)
    rmsf = np.sqrt(((fitted - mean) ** 2).sum(axis=2).mean(axis=0))
    gyration = np.sqrt(fitted.var(axis=1).sum(axis=1))

    helicity = np.zeros(len(mean))
    for model in models:
        turns = {i for i, j in hydrogen_bonds(model) if j - i == 4}
        helical = {r for i in turns if i - 1 in turns for r in range(i, i + 4)}
        helicity[sorted(helical)] += 1 / len(models)

    modes = np.linalg.svd((fitted - mean).reshape(len(models), -1), compute_uv=False) ** 2
    central = models[np.argmin(np.linalg.norm(fitted - mean, axis=(1, 2)))]
    return rmsf, gyration, helicity, exposed_area(central), float(modes[0] / modes.sum())
