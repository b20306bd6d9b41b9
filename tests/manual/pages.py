"""The manual's pages, and the examples in them."""

import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
MATRIX = ROOT / "build/bin/matrix"
PAGES = [
    ROOT / "README.md",
    ROOT / "NOTICE.md",
    ROOT / "CHANGELOG.md",
    *sorted((ROOT / "docs").rglob("*.md")),
]
# A line with its continuations, and with the here-document that it opens.
COMMAND = re.compile(r"^[^#\n].*<<'?(\w+)'?\n(?:.*\n)*?\1$|^[^#\n](?:.*\\\n)*.*", re.MULTILINE)
# The same after a prompt, and then what it prints.
SESSION = re.compile(r"^\$ (.*<<'?(\w+)'?\n(?:.*\n)*?\2|.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


@dataclass(frozen=True)
class Example:
    page: str
    language: str
    text: str
    # What the page shows as its standard output.
    output: str | None = None

    @property
    def needs_gpu(self) -> bool:
        return "  # needs a GPU" in self.text

    def __str__(self) -> str:
        first_line = self.text.splitlines()[0].split("  #")[0].strip()
        return f"{self.page}: {first_line}" + " (needs a GPU)" * self.needs_gpu


def blocks(page: Path) -> list[Example]:
    fences = [token for token in MarkdownIt().parse(page.read_text()) if token.type == "fence"]
    return [Example(page.name, fence.info, fence.content) for fence in fences]


def examples(page: Path) -> list[Example]:
    """Each shell command, and each block in another language but plain text."""
    found = []
    for block in blocks(page):
        if block.language == "sh":
            found += [Example(block.page, "sh", command[0]) for command in COMMAND.finditer(block.text)]
        elif block.language == "console":
            found += [Example(block.page, "sh", each[1], each[3]) for each in SESSION.finditer(block.text)]
        elif block.language != "text":
            found.append(block)
    return found


def shows(shown: str, printed: str) -> bool:
    """Whether a page shows just this output. An ellipsis stands for any text, or by itself for any lines."""
    lines = [
        r"(?:.*\n)*?" if line == "…" else ".*".join(map(re.escape, " ".join(line.split()).split("…"))) + r"\n"
        for line in shown.splitlines()
    ]
    unpadded = "".join(" ".join(line.split()) + "\n" for line in printed.splitlines())
    return re.fullmatch("".join(lines), unpadded) is not None
