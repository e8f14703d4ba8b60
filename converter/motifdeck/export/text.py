"""A deck's own words, kept as text."""


def csv_field(text: str) -> str:
    """A spreadsheet would run a field that starts like a formula, quoted or not."""
    if text.lstrip().startswith(("=", "+", "-", "@")):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if any(mark in text for mark in ',"\r\n') else text
