"""Amounts as people read them."""


def _scaled(value: float, units: tuple[str, ...], step: int) -> str:
    for unit in units:
        if abs(value) < 999.5 or unit == units[-1]:
            break
        value /= step
    return f"{value:.3g} {unit}" if abs(value) < 999.5 else f"{value:,.0f} {unit}"


def format_bytes(size: float) -> str:
    return _scaled(size, ("B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"), 1024)


def format_decimal_bytes(size: float) -> str:
    """For the round numbers of an axis."""
    return _scaled(size, ("B", "kB", "MB", "GB", "TB", "PB", "EB"), 1000)


def format_seconds(seconds: float) -> str:
    return _scaled(seconds * 1e9, ("ns", "us", "ms", "s"), 1000) if seconds else "0 s"


def format_count(count: float) -> str:
    return f"{count:,.0f}"


def format_short_count(count: float) -> str:
    """For an axis."""
    return _scaled(count, ("", "k", "M", "G", "T", "P", "E"), 1000).replace(" ", "")


def format_size_class(least: int) -> str:
    return f"{least} B" if least < 2 else f"{format_bytes(least)} to <{format_bytes(2 * least)}"


def aligned(rows: list[list[str]], indent: str = "") -> str:
    """Columns of text: the first set to the left, the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows)
    return "\n".join(indent + line.rstrip() for line in lines)


def parse_share(text: str) -> float:
    """`5%` or `0.05`. Raises ValueError."""
    text = text.strip()
    share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    if not share >= 0 or (share >= 1 and not text.endswith("%")):
        raise ValueError(text)
    return share


def printable(text: str) -> str:
    """Text from a file, safe for a terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)
