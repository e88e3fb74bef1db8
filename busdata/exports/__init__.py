"""Hand a split to other tools. Each format is one module, over shared code that chooses, names and writes the cases."""

from busdata.exports import coco, croissant, folders, monai, nnunet, sheet
from busdata.exports.format import Format

FORMATS: dict[str, Format] = {
    "nnunet": nnunet.FORMAT,
    "monai": monai.FORMAT,
    "coco": coco.FORMAT,
    "csv": sheet.FORMAT,
    "folders": folders.FORMAT,
    "croissant": croissant.FORMAT,
}
