"""Where the build put the files that are not Python."""

from pathlib import Path

import motifdeck_native


def installed(name: str) -> Path:
    return Path(motifdeck_native.__file__).with_name("motifdeck") / name
