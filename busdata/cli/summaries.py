"""Results as people read them. Users' text is never taken for markup."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table

from busdata.cli.output import printable
from busdata.findings import CHECKS
from busdata.wording import counted

if TYPE_CHECKING:
    from busdata.api.audit import Audit
    from busdata.api.demo import Demo
    from busdata.api.ingest import DatasetSummary, Ingest
    from busdata.api.leaks import Verdict
    from busdata.api.sources import Catalogue
    from busdata.api.split import Split
    from busdata.api.status import Status

EXAMPLES = 5

console = Console(markup=False, highlight=False, emoji=False)


def show(result: object) -> None:
    SUMMARIES[type(result).__name__](result)


def _ingest(result: Ingest) -> None:
    _datasets(result.datasets)
    examples = {finding.check: finding.message for finding in reversed(result.findings)}
    _findings(Counter(finding.check for finding in result.findings), examples)
    _say("Next: busdata audit")


def _audit(result: Audit) -> None:
    _datasets(result.datasets)
    first = result.findings.drop_duplicates("check")
    _findings(result.finding_counts, dict(zip(first["check"], first["message"], strict=True)))
    series = any(dataset.series for dataset in result.datasets)
    units = f"{result.units:,} stills and series" if series else counted(result.units, "image")
    if result.duplicated:
        _say(
            f"{result.duplicated:,} of {units} have a duplicate, in "
            f"{counted(result.duplicate_groups, 'group')}; redundant copies of a frame: {result.redundant:,}.",
            "bold",
        )
    else:
        _say(f"No duplicates were found among {units}.", "bold")
    if result.random_leak_with_patients:
        more = result.random_leak_with_patients > result.random_leak
        by_patient = f", and {result.random_leak_with_patients:.0%} counting patients and series" if more else ""
        _say(f"A random 80/20 split would leak {result.random_leak:.0%} of its test images by duplicates{by_patient}.")
    if result.method == "phash":
        _say("pHash alone misses cropped and mirrored copies, so this audit certifies nothing.", "yellow")
    _caveat([dataset.name for dataset in result.datasets if dataset.without_patient])
    _say(f"Report: {result.report}")


def _split(result: Split) -> None:
    rows = [(part.name, part.count, f"{part.share:.1%}", *part.labels.values()) for part in result.parts]
    _table(["Part", "Images", "Share", *result.parts[0].labels], rows)
    for miss in result.misses:
        _say(miss, "yellow")
    if result.excluded:
        _say(f"Excluded: {counted(result.excluded, 'image')}; the split's reason column says why.")
    _caveat(result.without_patients)
    _say(f"Split: {result.path}")


def _verdict(result: Verdict) -> None:
    for crossing in result.crossings:
        for part, other in (crossing.parts, crossing.parts[::-1]):
            routes = ", ".join(f"{count:,} by {route}" for route, count in crossing.routes[part].items())
            _say(f"{part}: {crossing.images[part]:,} of {result.parts[part]:,} images linked to {other} ({routes})")
        for leak in crossing.leaks[-EXAMPLES:]:
            _say(f"  {leak.sample_id} ({leak.part}) and {leak.partner}: {leak.route}", "dim")
    if result.clean:
        _say(f"{result.split} is clean: nothing links its parts ({_counts(result.parts)}).", "bold green")
        _caveat(result.without_patients)
    else:
        _say(f"{result.split} leaks: {counted(result.leaking, 'image')} are linked to another part.", "bold red")
    if result.changed:
        _say(
            f"The split is stale: {counted(len(result.changed), 'sample')} changed, such as {result.changed[0]}.",
            "yellow",
        )
    if result.unassigned:
        _say(f"In no part: {counted(result.unassigned, 'sample')} that the split does not list.", "yellow")


def _status(result: Status) -> None:
    for one in result.artefacts:
        name = one.kind if one.name == one.kind else f"{one.kind} {one.name}"
        _say(f"{one.state:8} {name}: {one.detail}", {"current": "", "damaged": "red"}.get(one.state, "yellow"))
    if not result.artefacts:
        _say(f"The workspace {result.workspace} holds no dataset. Run busdata audit PATH.")


def _catalogue(result: Catalogue) -> None:
    for card in result.sources:
        _say(f"{card.id}: {card.title}", "bold")
        facts = {"Layout": card.layout, "Licence": card.licence, "Cite": card.citation, "Download": card.download}
        for name, fact in (facts | {"Tested on": card.tested_on}).items():
            if fact:
                _say(f"  {name}: {fact}")


def _demo(result: Demo) -> None:
    for step in (result.audit, result.split, result.leaks):
        console.rule()
        show(step)
    console.rule()
    _say(f"Found {result.found_pairs} of the {result.planted_pairs} planted pairs. Open {result.audit.report}", "bold")


def _datasets(datasets: Sequence[DatasetSummary]) -> None:
    for one in datasets:
        images = counted(one.samples, "image") + f" in {one.series:,} series" * bool(one.series)
        facts = {"with masks": one.masks, "with boxes": one.boxes, "patients": one.patients, **one.labels}
        known = {fact: count for fact, count in facts.items() if count}
        _say(f"{one.name} ({one.source}): {images}" + f"; {_counts(known)}" * bool(known), "cyan")


def _findings(counts: Mapping[str, int], examples: Mapping[str, str]) -> None:
    for name, check in CHECKS.items():
        if name in counts and name != "duplicate":
            _say(
                f"{check.severity}: {check.title} ({counts[name]:,})",
                {"error": "red", "warning": "yellow"}.get(check.severity, ""),
            )
            _say(f"  {examples[name]}", "dim")


def _caveat(datasets: Sequence[str]) -> None:
    if datasets:
        _say(f"Patient ids are missing in {', '.join(datasets)}, so a split is free of detected duplicates only.")


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def _table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*headers, box=box.SIMPLE_HEAD)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*(f"{cell:,}" if isinstance(cell, int) else printable(str(cell)) for cell in row))
    console.print(table)


def _say(text: str, style: str = "") -> None:
    console.print(printable(text), style=style, soft_wrap=True)


SUMMARIES: dict[str, Callable[[Any], None]] = {
    "Ingest": _ingest,
    "Audit": _audit,
    "Split": _split,
    "Verdict": _verdict,
    "Status": _status,
    "Catalogue": _catalogue,
    "Demo": _demo,
}
