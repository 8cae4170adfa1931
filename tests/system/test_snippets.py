"""Runs each snippet of the pages with examples, and compares it with the output shown below it."""

import re
import sys

import pytest

from harness.process import REPOSITORY, output_of

PAGES = "".join((REPOSITORY / f"docs/{name}.md").read_text()
                for name in ("migrating", "patterns", "scripts"))
BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```$", PAGES, re.MULTILINE | re.DOTALL)
INTERPRETERS = {
    "sh": ["sh", "-ec"],
    "python": [sys.executable, "-c"],
    "js": ["node", "--input-type=module", "--eval"],
}


def snippets():
    for (language, code), (marker, printed) in zip(BLOCKS[::2], BLOCKS[1::2], strict=True):
        assert marker == "text", f"this snippet is not followed by its output:\n{code}"
        marks = [pytest.mark.npm] if language == "js" else []
        yield pytest.param(language, code, printed, marks=marks, id=language)


@pytest.mark.parametrize("language, code, printed", list(snippets()))
def test_the_snippet_prints_what_the_page_says(balancer, language, code, printed):
    address = {"BROKER_URL": f"redis://{balancer.host}:{balancer.port}"}

    assert output_of(*INTERPRETERS[language], code, env=address,
                     cwd=REPOSITORY / "tests/clients") == printed
