"""Links that make the parts of an earlier split leak, since they were not known when it was made."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from busdata.errors import LeakingSplit
from busdata.splits.assignment import EXCLUDED, OPEN, TEST, VAL, Draft, Flags, place_name
from busdata.splits.leaks import ROUTES, Leaks
from busdata.wording import counted

NAMED = 5  # links that a message lists, and later samples that a link does


@dataclass(frozen=True)
class NewLink:
    """The closest link between two parts within one group."""

    samples: tuple[str, str]
    parts: tuple[str, str]
    route: str
    through: tuple[str, ...]  # for a chain, the group's samples that the earlier split did not list

    def __str__(self) -> str:
        ends = " and ".join(f"{sample} ({part})" for sample, part in zip(self.samples, self.parts, strict=True))
        more = ", …" * (len(self.through) > NAMED)
        return f"{ends}, " + (
            f"through {', '.join(self.through[:NAMED])}{more}" if self.through else f"route {self.route}"
        )


def new_links(draft: Draft, leaks: Leaks, later: Flags) -> tuple[NewLink, ...]:
    ids = draft.samples["sample_id"]
    group = dict(zip(ids.tolist(), draft.group.tolist(), strict=True))
    bridges: dict[int, list[str]] = defaultdict(list)
    for sample in ids[later].tolist():
        bridges[group[sample]].append(sample)
    found: dict[tuple[int, tuple[str, str]], NewLink] = {}
    for crossing in leaks.crossings:
        first = (leak for leak in crossing.leaks if leak.part == crossing.parts[0])
        for leak in sorted(first, key=lambda leak: ROUTES.index(leak.route)):
            if (key := (group[leak.sample_id], crossing.parts)) not in found:
                through = bridges[key[0]] if leak.route == "chain" else ()
                found[key] = NewLink((leak.sample_id, leak.partner), crossing.parts, leak.route, tuple(through))
    return tuple(found.values())


def refusal(source: str, links: tuple[NewLink, ...]) -> LeakingSplit:
    listed = "; ".join(map(str, links[:NAMED])) + "; …" * (len(links) > NAMED)
    return LeakingSplit(
        f"Nothing was written: the parts of {source} now leak by {counted(len(links), 'link')}: {listed}. Add "
        "--exclude-leaks to exclude the training side of each, or reject a false pair in report.html."
    )


def exclude_leaks(draft: Draft) -> None:
    """A group stays in test, else in val, else in the fold that holds most of it. Its other samples are excluded."""
    held = pd.DataFrame({"group": draft.group, "place": draft.place})[draft.placed].value_counts().reset_index()
    held = held.assign(test=held["place"] == TEST, val=held["place"] == VAL, fold=held["place"] >= 0)
    stays = held.sort_values(["test", "val", "fold", "count", "place"]).groupby("group")["place"].last()
    place = stays.reindex(draft.group, fill_value=EXCLUDED).to_numpy()
    leaking = draft.placed & (draft.place != place)
    draft.place[leaking] = OPEN
    for other in np.unique(place[leaking]).tolist():
        draft.exclude(place == other, "for new links", f"It was found to be linked to {place_name(other)}.")
