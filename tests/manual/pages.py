"""The manual's pages, and the examples in them."""

import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
MATRIX = ROOT / "build/bin/matrix"
PAGES = [ROOT / "README.md", ROOT / "NOTICE.md", *sorted((ROOT / "docs").glob("*.md"))]
# A line with its continuations, and with the here-document that it opens.
COMMAND = re.compile(r"^[^#\n].*<<'?(\w+)'?\n(?:.*\n)*?\1$|^[^#\n](?:.*\\\n)*.*", re.MULTILINE)


@dataclass(frozen=True)
class Example:
    page: str
    language: str
    text: str

    def __str__(self) -> str:
        return f"{self.page}: {self.text.splitlines()[0].split('  #')[0].strip()}"


def blocks(page: Path) -> list[Example]:
    fences = [token for token in MarkdownIt().parse(page.read_text()) if token.type == "fence"]
    return [Example(page.name, fence.info, fence.content) for fence in fences]


def examples(page: Path) -> list[Example]:
    """Each shell command, and each block in another language. Plain text is output, and no example."""
    found = []
    for block in blocks(page):
        if block.language == "sh":
            found += [Example(block.page, "sh", command[0]) for command in COMMAND.finditer(block.text)]
        elif block.language not in ("", "text"):
            found.append(block)
    return found
