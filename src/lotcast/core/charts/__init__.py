"""Small SVG charts. Their text stays text, so the viewer's fonts draw any script."""

from lotcast.core.charts.grids import Bar, bars, matrix
from lotcast.core.charts.plane import Axis, Series, plane

__all__ = ["Axis", "Bar", "Series", "bars", "matrix", "plane"]
