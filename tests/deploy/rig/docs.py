"""Commands taken from the documentation, so that what it says is what is tested."""

import re

from harness.process import REPOSITORY


def commands(page: str, containing: str) -> str:
    """Returns the one shell block of docs/`page` that has `containing` in it."""
    text = (REPOSITORY / "docs" / page).read_text()
    (block,) = [block for block in re.findall(r"^```sh\n(.*?)^```", text, re.M | re.S)
                if containing in block]
    return block
