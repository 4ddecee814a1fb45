"""The `orders` view's gray images: 32 × 32 for each hypothesis.

Columns step through slip and speed error, ±4.8 %. The rows are listed in `_LINE_ROWS` and in
`gray_images`; the last row is not an image row but a list of facts about the hypothesis' band.
"""

from dataclasses import dataclass

import numpy as np

from spallwatch.signals.envelope import DIRECT, FLOOR_BLOCK, FULL_BAND, SQUARED
from spallwatch.signals.orders import CELLS, NOISE, ORDERS, STEP, OrderSpectra, cell
from spallwatch.views.hypotheses import ANY_LINE, COLUMNS, HYPOTHESES, OFFSETS, Hypotheses

# (harmonic, sideband) in the hypothesis' own band, without the shaft's and the mains' lines.
_OWN_ROWS = [
    *((harmonic, 0) for harmonic in range(1, 7)),
    *((harmonic, side) for harmonic in (1, 2, 3) for side in (-2, -1, 1, 2)),
    # A line here means that the hypothesis' lines are harmonics of something slower.
    *((fraction, 0) for fraction in (1 / 2, 3 / 2, 1 / 3)),
]
# Then with every line left in: its own band, the squared envelope and the signal's own spectrum.
_LINE_ROWS = [*_OWN_ROWS, (1, 0), (2, 0), (3, 0), (0, 1), (1, 0), (2, 0), (1, 0)]
_HARMONIC, _SIDEBAND = np.array(_LINE_ROWS).T
_MASKED = len(_OWN_ROWS)
LINE_ROWS = len(_LINE_ROWS)
HUMP_ROW, DEPTH_ROW, SLIP_ROW, FACTS_ROW = range(LINE_ROWS, LINE_ROWS + 4)
SHAPE = (HYPOTHESES, FACTS_ROW + 1, COLUMNS)

_SCALE = np.float32(1 / 3)
_SHAFT_CELLS = cell(np.arange(1.0, 7.0))
_EACH = np.arange(HYPOTHESES)


def gray_images(spectra: OrderSpectra, found: Hypotheses) -> np.ndarray:
    """Float32 of `SHAPE`. Noise is near 0, and the strongest lines near 3."""
    centres = np.abs(found.orders[:, None] * _HARMONIC + found.sidebands[:, None] * _SIDEBAND)
    cells = (cell(centres)[:, :, None] + OFFSETS).clip(0, CELLS - 1)
    rows = np.repeat(found.bands[:, None], LINE_ROWS, axis=1)
    rows[:, -3:] = SQUARED, SQUARED, DIRECT
    flat = cells + rows[:, :, None] * CELLS

    images = np.zeros(SHAPE, np.float32)
    images[:, :_MASKED] = found.unmasked.take(flat[:, :_MASKED])
    images[:, _MASKED:LINE_ROWS] = spectra.lines.take(flat[:, _MASKED:])
    bands = found.bands[:, None, None]
    bins = spectra.bins(ORDERS[cells[:, :3]])
    depths = _log_depth(images[:, :3], spectra.floor[bands, bins])
    images[:, :LINE_ROWS] -= NOISE
    images[:, :LINE_ROWS] *= _SCALE
    images[:, HUMP_ROW] = spectra.humps[SQUARED, bins[:, :2] // FLOOR_BLOCK].sum(axis=1)
    images[:, DEPTH_ROW] = depths.max(axis=1)
    images[:, SLIP_ROW] = OFFSETS / 16

    facts = _facts(spectra, found, cells[_EACH, :3, found.columns], depths[_EACH, :, found.columns])
    images[:, FACTS_ROW, : facts.shape[1]] = facts
    if not found.has_geometry:
        images[:ANY_LINE] = 0
    return images


def _log_depth(lines: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Modulation depth from a line's height, scaled so that 0.08 is 0 and 0.6 is 1."""
    return 0.25 * lines + 0.5 * np.log(floor * np.float32(1.2 / 0.08))


def _facts(
    spectra: OrderSpectra, found: Hypotheses, cells: np.ndarray, depths: np.ndarray
) -> np.ndarray:
    """(HYPOTHESES, 26 or fewer). `cells` and `depths` are those of three harmonics at best slip."""
    bands, orders = found.bands, found.found_orders
    bins = spectra.bins(ORDERS[cells])
    full = _log_depth(found.unmasked[FULL_BAND, cells], spectra.floor[FULL_BAND, bins])
    floor = np.log(spectra.floor[bands, bins[:, 0]])
    shaft = spectra.lines[bands[:, None], _SHAFT_CELLS]
    # Is the strongest family of lines a harmonic or a sideband of this hypothesis?
    multiple = orders[ANY_LINE] / orders
    harmonic = np.clip(np.rint(multiple), 1, 4)
    side = (orders[ANY_LINE] - harmonic * orders) / found.sidebands
    humps = spectra.humps[:, bins[:, :2] // FLOOR_BLOCK][bands, _EACH]
    lock = spectra.lock
    shared = [
        1.0,
        lock.certainty,
        min(lock.evidence, 12) / 12,
        (lock.ratio - 1) * 25,
        np.log(spectra.turns / 60),
        np.log(spectra.impulsiveness[FULL_BAND] / 1.27 + 1e-3) * 2,
    ]
    return np.column_stack(
        [
            np.broadcast_to(shared, (HYPOTHESES, len(shared))),
            depths,
            full,
            humps,
            (found.scores - NOISE) * _SCALE,
            (found.scores - found.scores[ANY_LINE]) * _SCALE,
            (floor + 4.5) / 2,
            np.log(spectra.impulsiveness[bands] / 1.27 + 1e-3) * 2,
            (shaft.mean(axis=1) - NOISE) * _SCALE,
            np.log(orders) / 2,
            _near(np.log(multiple), 3 * STEP),
            _near(np.log(multiple / harmonic), 3 * STEP),
            _near(side - np.clip(np.rint(side), -3, 3), 0.05),
            _near(orders / np.maximum(np.rint(orders), 1) - 1, 2 * STEP),
            # An induction motor hums at its pole count, a little above an even order.
            _near(orders / np.maximum(2 * np.rint(orders / 2), 2) - 1.02, 0.02),
            bands >= 11,
        ]
    )


@dataclass(frozen=True)
class BandFacts:
    height: float  # mean of log(1 + power over the noise) at three harmonics
    depth: float  # modulation depth of the strongest harmonic
    first_depth: float
    hump: float
    impulsiveness: float  # 1 for noise


def band_facts(image: np.ndarray) -> BandFacts:
    """Reads one hypothesis' image (32, 32) back into plain measures."""
    facts = image[FACTS_ROW]
    depths = 0.08 * np.exp(2 * facts[6:9])
    hump = image[HUMP_ROW, COLUMNS // 2]
    return BandFacts(
        facts[14] / _SCALE + NOISE, depths.max(), depths[0], hump, np.exp(facts[5] / 2)
    )


def _near(distance: np.ndarray, width: float) -> np.ndarray:
    return 1 / (1 + (distance / width) ** 2)
