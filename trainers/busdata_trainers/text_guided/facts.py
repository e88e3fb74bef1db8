"""What a run records of its weights and its data, and the notes that are printed before it trains."""

from collections.abc import Iterator

import pandas as pd

from busdata_trainers.learner import Facts, Study
from busdata_trainers.text_guided import usfm
from busdata_trainers.text_guided.backbone import describe_backbone
from busdata_trainers.text_guided.prompts import require_prompts, with_added
from busdata_trainers.text_guided.rows import paper_counts
from busdata_trainers.text_guided.settings import UNTRAINED, TextGuidedSettings
from busdata_trainers.text_guided.text import describe_text


def gather_facts(settings: TextGuidedSettings, study: Study) -> Facts:
    """The pretrained files are hashed and tried for the first fold alone."""
    rows, weights = study.rows, study.shared
    if "backbone" not in weights:
        weights["backbone"] = describe_backbone(settings)
    if settings.text:
        prompts = with_added(settings.prompts)
        require_prompts([settings.organ, *rows["organ"].dropna().unique()], list(prompts))
        if "text_encoder" not in weights:
            weights["text_encoder"] = describe_text(settings.text_encoder, prompts)
    facts = weights | {"paper_counts": paper_counts(rows)}
    return {**facts, "notes": [*_weight_notes(facts), *_data_notes(settings, rows), *_count_notes(facts)]}


def _weight_notes(facts: Facts) -> Iterator[str]:
    for key, title in (("backbone", "Backbone"), ("text_encoder", "Text encoder")):
        if weights := facts.get(key):
            source = weights["source"]
            detail = "its weights are random" if source == UNTRAINED else f"licence: {weights['licence']}"
            yield f"{title}: {source}; {detail}."
    if usfm.names_usfm(facts["backbone"]["source"]) and facts["backbone"]["sha256"] != usfm.SHA256:
        yield "The backbone's SHA-256 is not the one reported for USFM_latest.pth."


def _data_notes(settings: TextGuidedSettings, rows: pd.DataFrame) -> Iterator[str]:
    if settings.text and rows["organ"].isna().any():
        yield f"Samples that name no organ are prompted as {settings.organ}; --set organ=NAME changes that."
    if settings.epochs <= settings.weak_after_epochs and (rows["supervision"] == "box").any():
        yield f"The boxes will teach nothing: the run ends within weak_after_epochs={settings.weak_after_epochs}."


def _count_notes(facts: Facts) -> Iterator[str]:
    counts = facts["paper_counts"]
    if any(count["found"] for count in counts.values()):
        pairs = (f"{name} {count['found']:,} ({count['paper']:,})" for name, count in counts.items())
        yield f"Samples that train or validate, and in brackets the paper's: {', '.join(pairs)}."
