"""The options of the commands that count a deck's events."""

from typing import Annotated

import typer

from motifdeck.units import parse_share

Ranks = Annotated[
    int | None,
    typer.Option("--ranks", min=1, max=2**24, metavar="N", help="For a deck that adapts: the launch's size."),
]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Override a deck's parameter; may be repeated.")
]
Full = Annotated[bool, typer.Option("--full", help="Count every event of a huge deck instead of estimating.")]


def parse_settings(settings: list[str] | None) -> dict[str, str]:
    parts = [setting.partition("=") for setting in settings or []]
    if not all(name.strip() and value.strip() for name, _, value in parts):
        raise typer.BadParameter("write NAME=VALUE, such as steps=100", param_hint="--set")
    return {name.strip(): value.strip() for name, _, value in parts}


def percentage(text: str) -> float:
    try:
        return parse_share(text)
    except ValueError:
        raise typer.BadParameter(f"write a percentage such as 5%, or a fraction such as 0.05, not {text!r}") from None
