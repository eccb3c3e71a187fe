"""What every chart and the report share: escaping templates, colours and the width of text."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from rich.cells import cell_len, set_cell_size

#: Told apart with any kind of colour vision.
COLOURS = ("#2563a8", "#e08214", "#1b9e77", "#c2528f", "#56b4e9", "#7a5c3e", "#8073ac", "#6b7280")
#: The width of a Latin letter, in pixels. A Chinese character takes two.
LETTER = 6.6
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _printable(value: object) -> object:
    if isinstance(value, float):
        return f"{value:z.1f}"
    is_plain_text = isinstance(value, str) and not isinstance(value, Markup)
    return _NOT_IN_XML.sub("\ufffd", str(value)) if is_plain_text else value


def text_width(text: str) -> float:
    """Roughly how many pixels the text takes."""
    return LETTER * cell_len(text)


def shorten(text: str, pixels: float) -> str:
    """The text, cut with an ellipsis if it is wider than `pixels`."""
    cells = round(pixels / LETTER)
    return text if cell_len(text) <= cells else set_cell_size(text, cells - 1).rstrip() + "…"


def templates(package: str) -> Environment:
    """The templates beside a package's modules. Everything put into them is escaped."""
    environment = Environment(
        loader=PackageLoader(package, "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["shorten"] = shorten
    return environment


_CHARTS = templates("lotcast.core.charts")


def draw(template: str, **values: object) -> Markup:
    """Render the SVG template of that name."""
    return Markup(_CHARTS.get_template(f"{template}.svg.jinja").render(values))
