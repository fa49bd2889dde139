"""Write numbers as readers see them: three significant digits."""

import math

NOT_AVAILABLE = "n/a"


def number(value: float | None, digits: int = 3) -> str:
    if value is None or math.isnan(value):
        return NOT_AVAILABLE
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    if value == 0:
        return "0"
    rounded = float(f"{value:.{digits}g}")
    exponent = math.floor(math.log10(abs(rounded)))
    if -5 <= exponent < 12:
        text = f"{rounded:,.{max(digits - 1 - exponent, 0)}f}"
    else:
        text = f"{rounded / 10**exponent:.{digits - 1}f}e{exponent}"
    return text.replace("-", "−")


def signed(value: float) -> str:
    return f"+{number(value)}" if value > 0 else number(value)


def percent(share: float | None) -> str:
    """Never rounds to 0% or 100% what is not quite none or all."""
    if share is None or math.isnan(share):
        return NOT_AVAILABLE
    if 0 < share < 0.001:
        return "under 0.1%"
    if 0.999 < share < 1:
        return "over 99.9%"
    near_an_end = 0 < abs(share) < 0.095 or 0.99 < share < 1
    return f"{share:,.{int(near_an_end)}%}".replace("-", "−")


def count(value: float) -> str:
    return f"{value:,.0f}"
