"""The commands and Python blocks of a Markdown page."""

import shutil
import subprocess
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
SHELL = ("sh", "bash", "")  # a block without a tag, fenced or indented, cannot hide a command
KEPT = (["busdata"], ["for"], ["done"])  # the first words of the lines that count; pip, make and the like do not
ECHO = r"""busdata() { printf '%s\0' busdata "$@"; echo; }"""


def steps(text):
    """In the page's order: the words of each `busdata` command, and the source of each Python block."""
    for block in MarkdownIt().parse(text):
        if block.type == "fence" and block.info == "python":
            yield block.content
        elif block.type in ("fence", "code_block") and block.info in SHELL:
            yield from _commands(block.content)


def _commands(script):
    """Bash expands the quotes, braces and loops, with a `busdata` that only prints its words. `~` is the sandbox."""
    lines = [line for line in script.replace("\\\n", " ").splitlines() if line.split()[:1] in KEPT]
    bash = [shutil.which("bash"), "-euc", "\n".join([ECHO, *lines])]
    printed = subprocess.check_output(bash, env={"HOME": ".", "PATH": ""}, stdin=subprocess.DEVNULL, text=True)
    return [line.split("\0")[:-1] for line in printed.splitlines()]


def mentions(text):
    """The words of each command that is named in a sentence or a table."""
    spans = (span for block in MarkdownIt().parse(text) for span in block.children or ())
    return [
        span.content.split() for span in spans if span.type == "code_inline" and span.content.startswith("busdata ")
    ]
