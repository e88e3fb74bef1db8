"""What the model is told of each organ. The first prompt of an organ is the one that predicts."""

from collections.abc import Iterable, Mapping, Sequence

from busdata.errors import BusdataError

PROMPTS = {
    "breast": (
        "Breast ultrasound that may show a mass within glandular and fatty tissue.",
        "Sonogram of the breast with skin, fat lobules and the chest wall beneath.",
        "Breast scan in which a lesion is darker than the surrounding parenchyma.",
        "Ultrasound of breast tissue, where an oval mass has a smooth margin.",
        "Breast sonography, where an irregular mass casts an acoustic shadow.",
        "Linear probe view of the breast above the pectoral muscle and ribs.",
        "Breast ultrasound, where a cyst is anechoic with posterior enhancement.",
        "Greyscale breast image with bright ligaments between lobules of fat.",
        "Mammary ultrasound, where a tumour interrupts the layers of tissue.",
        "Breast sonogram of mixed echotexture, with ducts and fibroglandular tissue.",
    ),
    "thyroid": (
        "Thyroid ultrasound that may show a nodule within the gland.",
        "Transverse sonogram of the neck with a thyroid lobe beside the trachea.",
        "Thyroid scan with fine, even echoes beneath the strap muscles.",
        "Ultrasound of the thyroid, where a nodule has a thin dark halo.",
        "Thyroid sonography, where a solid nodule holds tiny bright calcifications.",
        "Linear probe view of the thyroid next to the carotid artery.",
        "Thyroid ultrasound, where a nodule is partly cystic and partly solid.",
        "Greyscale image of the thyroid isthmus in front of the tracheal shadow.",
        "Longitudinal view of a thyroid lobe, brighter than the nearby muscle.",
        "Neck sonogram of thyroid tissue with a coarse, uneven echotexture.",
    ),
    "liver": (
        "Liver ultrasound that may show a focal mass within the parenchyma.",
        "Abdominal sonogram of the liver above the bright line of the diaphragm.",
        "Liver scan with even echoes crossed by portal and hepatic veins.",
        "Ultrasound of the liver, where a haemangioma is bright and well defined.",
        "Hepatic sonography, where a tumour has a dark rim like a target.",
        "Curved probe view of the liver in a fan-shaped field.",
        "Liver ultrasound, where a cyst is round and free of echoes.",
        "Greyscale image of the right lobe of the liver beside the kidney.",
        "Intercostal view of the liver, with echoes that fade with depth.",
        "Hepatic sonogram of coarse tissue, where a lesion displaces the vessels.",
    ),
    "ovary": (
        "Ovarian ultrasound that may show a cystic or solid tumour.",
        "Pelvic sonogram of an ovary with small dark follicles.",
        "Ovarian scan, where a simple cyst has a thin wall and clear fluid.",
        "Ultrasound of the ovary, where a cyst is filled with faint, even echoes.",
        "Adnexal sonography, where a mass is divided by thin septa.",
        "Transvaginal view of the ovary in a wide fan-shaped field.",
        "Ovarian ultrasound, where a teratoma is bright and casts a shadow.",
        "Greyscale image of the ovary beside the uterus and loops of bowel.",
        "Pelvic view of an ovarian mass with solid parts and papillary projections.",
        "Sonogram of an enlarged ovary with mixed fluid and tissue echoes.",
    ),
}


def with_added(added: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    return {organ: [*PROMPTS.get(organ, ()), *added.get(organ, ())] for organ in sorted({*PROMPTS, *added})}


def require_prompts(organs: Iterable[str], prompted: Sequence[str]) -> None:
    if unknown := sorted(set(organs) - set(prompted)):
        raise BusdataError(
            f"There are no prompts for the organ '{unknown[0]}', only for {', '.join(prompted)}. Name one of those, or "
            f'train with a --config file that holds prompts."{unknown[0]}" = ["A sentence about its ultrasound."]'
        )
