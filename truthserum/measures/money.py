"""Prices, which run from millionths of a dollar for one call to thousands for a table."""

import numpy as np


def dollars(amount: float) -> str:
    """Cents, or three significant digits where that is finer."""
    if amount >= 1 or not amount:
        return f"${amount:,.2f}"
    whole, _, fraction = np.format_float_positional(
        amount, precision=3, fractional=False, trim="-"
    ).partition(".")
    return f"${whole}.{fraction:0<2}"
