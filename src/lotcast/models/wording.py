"""Numbers and classes as a reader wants them."""

import math

from lotcast.models.target import Target


def figure(value: float, scale: float | None = None) -> str:
    """Format a number with the digits that show a difference of `scale`, or else three or more."""
    scale = abs(scale / 10 if scale else value / 100)
    if not scale or not math.isfinite(scale):
        return f"{value:g}"
    decimals = max(-math.floor(math.log10(scale)), 0)
    if decimals > 8 or abs(value) >= 1e12:
        return f"{value:.4g}"
    return f"{value:z,.{decimals}f}"


def percent(share: float) -> str:
    """Format a share in whole percent, or in tenths near 0% and 100%."""
    is_fine = min(share, 1 - share) < 0.095 and abs(share - round(share, 2)) > 1e-9
    return f"{share:z.1%}" if is_fine else f"{share:z.0%}"


def class_name(target: Target, position: int) -> str:
    """A class's label, as "column = label" if it is as bare as 1 or "yes"."""
    label = str(target.classes[position])
    is_bare = not any(map(str.isalpha, label)) or label.lower() in ("yes", "no", "true", "false")
    return f"{target.name} = {label}" if is_bare else label
