"""Render a page as one HTML file that holds its own style, script, data and pictures, and may load nothing else."""

from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import TYPE_CHECKING

from busdata.report.content import Content, audit_rows
from busdata.report.pictures import BUDGET
from busdata.report.script_data import script_data
from busdata.report.verdict import summarise
from busdata.wording import counted

if TYPE_CHECKING:
    from jinja2 import Environment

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
    """Render an audit's report, to be saved as UTF-8."""
    rows = audit_rows(content)
    return render_template(
        "report.html",
        styles=["page.css"],
        scripts=SCRIPTS,
        method=content.method,
        verdict=summarise(rows, content),
        priors=content.priors,
        embedded=script_data(rows, content),
        budget_megabytes=f"{BUDGET / 1e6:g}",
    )


def render_template(name: str, styles: Sequence[str], scripts: Sequence[str], **values: object) -> str:
    """Fill a file of `templates/` with `values`, which it escapes, and inline the named files of `assets/`."""
    style = "".join(map(_read_asset, styles))
    script = "\n".join(map(_read_asset, scripts))
    return _environment().get_template(name).render(style=style, script=script, **values)


@cache
def _environment() -> "Environment":
    """Set up Jinja2. It is imported only here, since an audit that is up to date renders nothing."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("busdata.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        optimized=False,  # the templates have no constants to fold, and compile a tenth faster
    )
    environment.filters.update(base64=_base64, counted=counted, digest=_policy_digest, number=_number, percent=_percent)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def _read_asset(name: str) -> str:
    return (files("busdata.report") / "assets" / name).read_text(encoding="utf-8")


def _base64(data: bytes) -> str:
    return b64encode(data).decode("ascii")


def _policy_digest(source: str) -> str:
    """Name a script or style as the Content-Security-Policy does, so that it alone may run."""
    return f"sha256-{_base64(sha256(source.encode()).digest())}"


def _number(count: int) -> str:
    return f"{count:,}"


def _percent(share: float) -> str:
    """Write a share as a whole percentage. A leak is never rounded to none."""
    return "under 1%" if 0 < share < 0.01 else f"{share:.0%}"
