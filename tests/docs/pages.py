"""The commands and Python blocks of a Markdown page."""

import shlex
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
SHELL = ("sh", "bash", "")  # a block without a tag, fenced or indented, cannot hide a command


def steps(text):
    """In the page's order: the words of each `busdata` command, and the source of each Python block."""
    for block in MarkdownIt().parse(text):
        if block.type == "fence" and block.info == "python":
            yield block.content
        elif block.type in ("fence", "code_block") and block.info in SHELL:
            lines = block.content.replace("\\\n", " ").splitlines()
            yield from (shlex.split(line, comments=True) for line in lines if line.split()[:1] == ["busdata"])


def mentions(text):
    """The words of each command that is named in a sentence or a table."""
    spans = (span for block in MarkdownIt().parse(text) for span in block.children or ())
    return [
        span.content.split() for span in spans if span.type == "code_inline" and span.content.startswith("busdata ")
    ]
