"""One row of decisions.csv."""

from dataclasses import dataclass, field
from typing import Literal

Verb = Literal["confirm", "reject", "exclude", "relabel", "merge"]
PAIR_VERBS = ("confirm", "reject")
VERBS_OF_TWO = (*PAIR_VERBS, "merge")
FILE_NAME = "decisions.csv"
NO_LABEL = "unknown"


@dataclass(frozen=True)
class Mention:
    """A still, a frame or a whole series, as it was when the decision was made."""

    name: str
    pixels: str = ""  # a short digest; empty until an audit has seen a row that was typed
    seal: str = ""  # a digest of the name, which tells a row that was copied and edited from a file that was renamed
    holders: int = 1  # the stills, frames or series that had these pixels

    @property
    def pin(self) -> str:
        """The prefix keeps a spreadsheet from reading the digest as a number."""
        return self.pixels and f"px-{self.pixels}-{self.seal}" + f"-x{self.holders}" * (self.holders > 1)


@dataclass(frozen=True)
class Decision:
    verb: Verb
    mentions: tuple[Mention, ...]  # two for a pair or a merge, and otherwise one
    label: str = ""
    note: str = ""
    undone: bool = False  # the row stays, so that an older file cannot bring the decision back
    time: str = ""  # in UTC and of one length, so that later times sort last
    extra: dict[str, str] = field(default_factory=dict)  # the user's own columns
    file: str = field(default=FILE_NAME, compare=False)
    line: int = field(default=0, compare=False)

    @property
    def where(self) -> str:
        return f"{self.file}, line {self.line}"

    @property
    def topic(self) -> tuple[str, ...]:
        """A later decision on the same topic replaces this one. A pair is its pixels, under whatever names."""
        if self.verb in PAIR_VERBS:
            return "pair", *sorted(mention.pixels or mention.name for mention in self.mentions)
        return self.verb, *sorted(mention.name for mention in self.mentions)
