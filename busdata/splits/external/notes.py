"""The notes, logs and plots that lie beside a split, and are none of its parts."""

import re
from contextlib import suppress
from pathlib import Path

from busdata.errors import BusdataError
from busdata.names import extension, is_media, parent, stem, words
from busdata.splits.external.lists import has_header, read_text

_REPORTS = {"readme", "license", "licence", "copying", "citation", "changelog", "requirements", "config", "log"}
_REPORTS |= {"history", "metrics", "results", "stats", "statistics", "summary"}
_NOTES = _REPORTS | {"notes", "info", "description", "classes", "categories", "labelmap", "checksums"}
_PLOTS = {"plot", "plots", "chart", "figure", "fig", "distribution", "histogram", "curve", "curves", "loss", "roc"}
_PLOTS |= {"confusion", "overview", "logo", "banner", "split", "splits", "stats", "metrics"}
_PLOT_FOLDERS = {"plots", "figures", "figs", "docs", "doc", "assets"}


def is_note(name: str) -> bool:
    return not _NOTES.isdisjoint(words(stem(name)))


def is_report(path: Path) -> bool:
    """`train_log.txt` is named like a part but is none. `test_results.csv` is one if it names images."""
    if extension(path.name) in ("txt", "csv", "tsv", "json") and not _REPORTS.isdisjoint(words(path.stem)):
        with suppress(BusdataError):
            return not has_header(path, {}) and not any(map(is_media, re.findall(r"\w\.\w+", read_text(path))))
    return False


def is_plot(name: str) -> bool:
    """Of a picture that lies in no part."""
    return parent(name).lower() in _PLOT_FOLDERS if parent(name) else not _PLOTS.isdisjoint(words(stem(name)))
