"""Reading the manual's pages."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

DOCS = Path(__file__).resolve().parents[2] / "docs"

_FENCE = re.compile(
    r'^ *```(?P<language>\w*)(?: +title="(?P<title>[^"]*)")?[^\n]*\n(?P<text>.*?)^ *```',
    re.MULTILINE | re.DOTALL,
)


class Block(NamedTuple):
    language: str
    title: str | None
    text: str
    lines_above: int


def blocks(page):
    text = page.read_text()
    return [
        Block(
            match["language"],
            match["title"],
            textwrap.dedent(match["text"]),
            text.count("\n", 0, match.start("text")),
        )
        for match in _FENCE.finditer(text)
    ]
