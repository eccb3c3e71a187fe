"""Estimate how much error the model shares between rows with similar settings."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from lotcast.core.arrays import Array, Rows
from lotcast.models.bins import PREDICTION, Bins
from lotcast.models.lots.shared_error import REACHES, STRONGEST, SettingsMap
from lotcast.training.intervals.residuals import Residuals

_BINS = 32
_MOST_COLUMNS = 12
_MOST_AXES = 8
_MAP_ROWS = 4_000
_MOST_BLOCK_ROWS = 640
_MOST_PAIRS = 4_000_000
#: In standard deviations of an estimate.
_CAUTION = 0.35
#: The prior of the correlation between rows of equal settings is log-normal.
_PRIOR_WIDTH = 0.7
#: How the prior divides it among the reaches.
_PRIOR_SHARES = (1.2, 1.8, 1.8)


def map_settings(residuals: Residuals) -> SettingsMap:
    """Columns become normal scores, and count by how much the predictions follow them."""
    step = len(residuals) // _MAP_ROWS + 1
    features, predicted = residuals.features[::step], residuals.predicted[::step]
    centred = predicted - predicted.mean(axis=0)
    output = int(centred.var(axis=0).argmax())
    # The outputs that vary most stand for all.
    centred = centred[:, np.argsort(-centred.var(axis=0), kind="stable")[:3]]
    columns = []
    for column in range(PREDICTION, features.shape[1]):
        levels = residuals.levels(column)
        bins = Bins.of(column, features, predicted[:, output], levels, _BINS)
        cells = bins.find(features, predicted[:, output])
        counts = np.bincount(cells, minlength=bins.count)
        means = np.array([np.bincount(cells, c, bins.count) for c in centred.T]) / counts.clip(1)
        explained = (means**2 @ counts).sum() / ((centred**2).sum() or 1)
        weight = max(explained - (np.count_nonzero(counts) - 1) / len(cells), 1e-4) ** 0.25
        order = np.argsort(means[0], kind="stable") if levels else np.arange(bins.count)
        columns.append((weight, bins, cells, weight * _normal_scores(counts, order)))
    columns = sorted(columns, key=lambda entry: -entry[0])[:_MOST_COLUMNS]
    values = np.array([table[cells] for _, _, cells, table in columns])
    products = values @ values.T / values.shape[1]
    # Columns that say the same share one column's weight.
    lengths = np.sqrt(products.diagonal()).clip(min=1e-9)
    shares = ((products / lengths / lengths[:, None]) ** 2).sum(axis=1).clip(min=1) ** -0.5
    variances, axes = np.linalg.eigh(products * shares * shares[:, None])
    variances, axes = variances[-_MOST_AXES:].clip(min=0), axes[:, -_MOST_AXES:] * shares[:, None]
    total = variances.sum() or 1
    steps = [np.outer(row, c[3]) / np.sqrt(total) for row, c in zip(axes, columns, strict=True)]
    return SettingsMap([bins for _, bins, _, _ in columns], steps, output, variances / total)


def _normal_scores(counts: Array, order: Rows) -> Array:
    predicted = np.empty(len(counts))
    ranked = counts[order]
    predicted[order] = ndtri((ranked.cumsum() - ranked / 2 + 1) / (ranked.sum() + 2))
    return np.asarray(predicted - counts @ predicted / counts.sum())


def _neighbourhoods(places: Array, rows: Rows) -> Iterator[Rows]:
    """Halve the rows along their widest axis, until all pairs within a block are affordable."""
    if len(rows) <= _MOST_BLOCK_ROWS:
        yield rows
        return
    along = places[places[:, rows].var(axis=1).argmax(), rows]
    for half in np.array_split(rows[np.argsort(along, kind="stable")], 2):
        yield from _neighbourhoods(places, half)


def pair_moments(
    settings: SettingsMap, residuals: Residuals, surprise: Array, information: Array, lots: Array
) -> tuple[Array, Array]:
    """The normal equations for the products of two errors against the kernels between them.

    Only rows of one fold pair up: across folds each has trained the other's model, which would
    cancel what they share. Rows of one lot never do.
    """
    places = settings.places(residuals.features, residuals.predicted)
    folds = [np.flatnonzero(residuals.fold == fold) for fold in np.unique(residuals.fold)]
    blocks = [block for rows in folds for block in _neighbourhoods(places, rows)]
    blocks = [blocks[at] for at in np.random.default_rng(0).permutation(len(blocks))]
    affordable = np.cumsum([len(block) ** 2 for block in blocks]) <= _MOST_PAIRS
    # Centred, so that a random draw of rows shares nothing.
    offsets = [
        settings.near_training(places, 0 * places, reach) - settings.within_training(reach) / 2
        for reach in REACHES
    ]
    products, gram = np.zeros(len(REACHES)), np.zeros((len(REACHES), len(REACHES)))
    for block in blocks[: np.count_nonzero(affordable)]:
        points, errors, weights = (
            part[:, block].astype(np.float32) for part in (places, surprise, information)
        )
        squares = (points**2).sum(axis=0) / 2
        nearness = points.T @ points - squares - squares[:, None]
        is_pair = lots[block] != lots[block, None]
        kernels = np.empty((len(REACHES), len(block), len(block)), np.float32)
        for kernel, reach, offset in zip(kernels, REACHES, offsets, strict=True):
            own = offset[block].astype(np.float32)
            # The floor avoids subnormal numbers, which are slow.
            kernel[:] = (np.exp(np.maximum(nearness / reach, -15)) - own - own[:, None]) * is_pair
        flat = kernels.reshape(len(REACHES), -1)
        products += flat @ (errors.T @ errors).ravel() / 2
        gram += (flat * (weights.T @ weights).ravel()) @ flat.T / 2
    return products, gram


def correlation_by_settings(products: Array, gram: Array, dependence: float, guess: float) -> Array:
    """The estimate per reach. Pairs are `dependence` times less telling than if independent.

    Few rows have very close neighbours, so the prior carries what longer reaches show over to
    the shortest.
    """
    totals = np.geomspace(1e-5, STRONGEST, 120)
    shares = np.random.default_rng(0).dirichlet(_PRIOR_SHARES, 100)
    options = totals[:, None, None] * shares
    fit = options @ products - ((options @ gram) * options).sum(axis=2) / 2
    posterior = fit / dependence - (np.log(totals / guess)[:, None] / _PRIOR_WIDTH) ** 2 / 2
    return cautious_estimate(options.reshape(-1, len(REACHES)), posterior.reshape(-1, 1))


def cautious_estimate(options: Array, log_posterior: Array) -> Array:
    """Along the first axis. It leans upwards, as too narrow an interval is the worse mistake."""
    weights = np.exp(log_posterior - log_posterior.max(axis=0))
    weights /= weights.sum(axis=0)
    mean = (weights * options).sum(axis=0)
    return np.asarray(mean + _CAUTION * np.sqrt((weights * (options - mean) ** 2).sum(axis=0)))
