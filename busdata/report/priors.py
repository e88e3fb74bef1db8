"""The section of region priors, as HTML."""

from base64 import b64encode
from collections.abc import Sequence
from html import escape

from busdata.priors.stored import PriorPicture


def prior_section(priors: Sequence[PriorPicture]) -> str:
    if not priors:
        return ""
    guide = "Where the lesions of a split's training part lie, as <code>busdata prior</code> counted them."
    cards = "".join(map(_card, priors))
    return f'<section id="priors"><h2>Region priors</h2><p class="guide">{guide}</p><div>{cards}</div></section>'


def prior_link(priors: Sequence[PriorPicture]) -> str:
    return '<a href="#priors">Priors</a>' if priors else ""


def _card(prior: PriorPicture) -> str:
    name, source = escape(prior.name), f"data:image/png;base64,{b64encode(prior.png).decode('ascii')}"
    picture = f'<img alt="The heatmap of {name}" src="{source}">'
    return f'<article><header><h3>{name}</h3></header>{picture}<p class="note">{escape(prior.caption)}</p></article>'
