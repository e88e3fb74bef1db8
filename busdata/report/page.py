"""One HTML file that holds its own style, script, data and pictures, and may load nothing else."""

import json
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from string import Template

from busdata.report import verdict
from busdata.report.catalogue import Catalogue, catalogue
from busdata.report.content import Content
from busdata.report.datasets import dataset_table
from busdata.report.pictures import BUDGET
from busdata.report.priors import prior_link, prior_section
from busdata.report.rows import gather
from busdata.wording import counted

# Each uses the ones before it.
SCRIPTS = (
    "elements.js",
    "frames.js",
    "overlay.js",
    "timeline.js",
    "decisions.js",
    "controls.js",
    "cards.js",
    "filters.js",
    "decision_list.js",
)


def render(content: Content) -> str:
    """The page, to be saved as UTF-8."""
    rows = gather(content)
    listed = catalogue(rows, content)
    style, script = asset("page.css"), "\n".join(map(asset, SCRIPTS))
    return Template(asset("page.html")).substitute(
        style=style,
        style_digest=policy_digest(style),
        script=script,
        script_digest=policy_digest(script),
        headline=verdict.headline(rows),
        caution=verdict.caution(content),
        figures=verdict.figures(rows, content),
        next_steps=verdict.next_steps(rows, content),
        limits=verdict.limits(rows),
        datasets=dataset_table(rows),
        prior_link=prior_link(content.priors),
        priors=prior_section(content.priors),
        picture_note=_picture_note(listed),
        # Without a "<", no name can close the element that holds the data.
        data=json.dumps(listed.data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
        pictures=b" ".join(map(b64encode, listed.pictures)).decode("ascii"),
    )


def _picture_note(listed: Catalogue) -> str:
    note = f"Pictures are previews, not for diagnosis. Later ones shrink if all would take over {BUDGET / 1e6:g} MB."
    return f"{note} There was no room for {counted(listed.left_out, 'picture')}." if listed.left_out else note


def asset(name: str) -> str:
    return (files("busdata.report") / "assets" / name).read_text(encoding="utf-8")


def policy_digest(source: str) -> str:
    """How the Content-Security-Policy names the one script and the one style that may run."""
    return b64encode(sha256(source.encode()).digest()).decode("ascii")
