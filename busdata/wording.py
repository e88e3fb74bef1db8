"""Phrases that messages share."""

from collections.abc import Iterable, Mapping


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def counts(tally: Mapping[str, int]) -> str:
    """Such as "1,200 train, 150 val"."""
    return ", ".join(f"{count:,} {name}" for name, count in tally.items())


def by_route(routes: Mapping[str, int]) -> str:
    """Such as "12 by copy, 3 by patient"."""
    return counts({f"by {route}": count for route, count in routes.items()})


def ranges(numbers: Iterable[int], gap: int = 0) -> str:
    """Such as "3–9, 14". Up to `gap` missing numbers do not end a range."""
    return ", ".join(f"{first}–{last}" if first < last else str(first) for first, last in runs(numbers, gap))


def runs(numbers: Iterable[int], gap: int = 0) -> list[tuple[int, int]]:
    found: list[tuple[int, int]] = []
    for number in sorted(numbers):
        found.append((found.pop()[0] if found and number - found[-1][1] <= gap + 1 else number, number))
    return found
