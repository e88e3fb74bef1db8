"""What the model settles before it trains: which samples it uses, and what the run records and prints of them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from busdata.errors import BusdataError
from busdata_trainers.data.batches import has_lesion
from busdata_trainers.learner import Facts, Study
from busdata_trainers.text_guided.backbone import USFM_SHA256, describe_backbone, names_usfm
from busdata_trainers.text_guided.prompts import describe_text, require_prompts, with_added
from busdata_trainers.text_guided.settings import UNTRAINED, TextGuidedSettings

PAPER_COUNTS = {  # section 4, by source; it gives the two thyroid sets together
    "bus-bra": 1875,
    "breast": 256,
    "bus-uclm": 683,
    "busi-whu": 927,
    "buid": 232,
    "tn3k+tg3k": 6463,
    "lus": 735,
    "mmotu": 1639,
    "videobus": 25272,
}


def choose_rows(settings: TextGuidedSettings, rows: pd.DataFrame) -> pd.DataFrame:
    """Choose the samples that train and validate, and reduce `box_share` of the training masks to boxes.

    Masks are reduced before boxes are dropped, so that a run with the weak branch and one without share masks.
    """
    if not settings.supporting:
        rows = rows[rows["organ"].isna() | (rows["organ"] == settings.organ)]
    trains = rows["part"] == "train"
    trains_on_mask = trains & (rows["supervision"] == "mask")
    reduced = _reduced_to_boxes(rows, trains_on_mask, settings)
    outlined = trains_on_mask & has_lesion(rows)
    if outlined.any() and reduced[outlined].all():
        raise BusdataError(f"With box_share={settings.box_share}, no training image keeps a lesion's mask. Lower it.")
    rows = rows.assign(supervision=rows["supervision"].mask(reduced, "box"))
    has_mask = rows["supervision"] == "mask"
    return rows[has_mask | trains] if settings.weak else rows[has_mask]


def _reduced_to_boxes(rows: pd.DataFrame, masked: "pd.Series[bool]", settings: TextGuidedSettings) -> "pd.Series[bool]":
    """Which of the `masked` rows give up their masks.

    Whole groups do, in a seeded order and as near to the share as they come, lest a copy's mask stand in for a box.
    """
    groups = rows["split_group"]
    members = rows["sample_id"][masked].groupby(groups[masked])
    by_first_id = members.agg(["min", "size"]).sort_values("min")
    order = np.random.default_rng(settings.seed).permutation(len(by_first_id))
    sizes = by_first_id["size"].iloc[order]
    midpoints = sizes.cumsum() - sizes / 2
    reduced_groups = sizes.index[midpoints < settings.box_share * sizes.sum()]
    return masked & groups.isin(reduced_groups)


def gather_facts(settings: TextGuidedSettings, study: Study) -> Facts:
    """Gather what a run records of its pretrained weights and its data, with the notes to print before it trains.

    The pretrained files are hashed and tried for the first fold alone.
    """
    rows = study.rows
    weights = study.shared
    if "backbone" not in weights:
        weights["backbone"] = describe_backbone(settings)
    if settings.text:
        prompts = with_added(settings.prompts)
        organs = [settings.organ, *rows["organ"].dropna().unique()]
        require_prompts(organs, list(prompts))
        if "text_encoder" not in weights:
            weights["text_encoder"] = describe_text(settings.text_encoder, prompts)
    counts = _paper_counts(rows)
    notes = [*_weight_notes(weights), *_data_notes(settings, rows, counts)]
    return weights | {"paper_counts": counts, "notes": notes}


def _paper_counts(rows: pd.DataFrame) -> Facts:
    """For each of the paper's training sets, its count there and the samples that train or validate here."""
    counts = {}
    for sources, in_paper in PAPER_COUNTS.items():
        found = rows["source"].isin(sources.split("+")).sum()
        counts[sources] = {"paper": in_paper, "found": int(found)}
    return counts


def _weight_notes(weights: Facts) -> Iterator[str]:
    for key, title in (("backbone", "Backbone"), ("text_encoder", "Text encoder")):
        if key in weights:
            source = weights[key]["source"]
            detail = "its weights are random" if source == UNTRAINED else f"licence: {weights[key]['licence']}"
            yield f"{title}: {source}; {detail}."
    backbone = weights["backbone"]
    if names_usfm(backbone["source"]) and backbone["sha256"] != USFM_SHA256:
        yield "The backbone's SHA-256 is not the one reported for USFM_latest.pth."


def _data_notes(settings: TextGuidedSettings, rows: pd.DataFrame, counts: Facts) -> Iterator[str]:
    if settings.text and rows["organ"].isna().any():
        yield f"Samples that name no organ are prompted as {settings.organ}; --set organ=NAME changes that."
    if settings.epochs <= settings.weak_after_epochs and (rows["supervision"] == "box").any():
        yield f"The boxes will teach nothing: the run ends within weak_after_epochs={settings.weak_after_epochs}."
    if any(count["found"] for count in counts.values()):
        pairs = (f"{name} {count['found']:,} ({count['paper']:,})" for name, count in counts.items())
        yield f"Samples that train or validate, and in brackets the paper's: {', '.join(pairs)}."
