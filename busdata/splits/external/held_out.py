"""Keep apart the held-out parts that a split calls by different names."""

from busdata.errors import BusdataError
from busdata.splits.external.entries import Entry, Place
from busdata.splits.external.part_names import may_be_test


def separate_held_out(entries: list[Entry]) -> list[Entry]:
    """Beside another val part, `eval` or `external validation` is the test part. Any other two are refused."""
    places = {entry.place for entry in entries if entry.seems in (None, "image")}
    moved = {place for found in _rounds(places) for place in _meant_as_test(found)}
    for found in _rounds(places):
        for part in ("val", "test"):
            _require_one(part, {place for place in found if ("test" if place in moved else place.part) == part})
    plain = {
        place: Place("test" if place in moved else place.part, place.fold, place.round)
        for place in {entry.place for entry in entries}
    }
    return [entry._replace(place=plain[entry.place]) for entry in entries]


def _rounds(places: set[Place]) -> list[set[Place]]:
    turns = sorted({place.round for place in places}, key=str)
    return [{place for place in places if place.round in (None, turn)} for turn in turns]


def _meant_as_test(places: set[Place]) -> set[Place]:
    validating = {place for place in places if place.part == "val"}
    vague = {place for place in validating if may_be_test(place.spelling)}
    return vague if vague != validating and all(place.part != "test" for place in places) else set()


def _require_one(part: str, places: set[Place]) -> None:
    spellings = sorted({f"'{place.spelling}'" for place in places if place.spelling})
    if len(spellings) > 1:
        raise BusdataError(
            f"{' and '.join(spellings)} would be read as one {part} part, which would hide leaks between them. "
            "Give them one name if they are one part; otherwise call one val and one test, or check them in turn."
        )
