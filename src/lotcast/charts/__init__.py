"""Small SVG charts. Their text stays text, so the viewer's fonts draw any script."""

from lotcast.charts.grids import Bar, bars, matrix
from lotcast.charts.plane import Axis, Series, plane

__all__ = ["Axis", "Bar", "Series", "bars", "matrix", "plane"]
