"""Whether the output that the documentation shows is what the code prints."""

import re

NUMBER = re.compile(r"[-+]?\d+(?:\.(\d*))?(?:e([-+]?\d+))?")


def agree(shown, printed):
    """The words must be the same. A number's last digit may differ by one, as it can between machines."""
    if _words(shown) != _words(printed):
        return False
    for expected, found in zip(NUMBER.finditer(shown), NUMBER.finditer(printed), strict=True):
        decimals, exponent = expected.groups()
        last_digit = 10.0 ** (int(exponent or 0) - len(decimals)) if decimals else 0
        if abs(float(expected[0]) - float(found[0])) > 1.01 * last_digit:
            return False
    return True


def _words(text):
    return re.sub("--+", "--", NUMBER.sub("0", text)).split()
