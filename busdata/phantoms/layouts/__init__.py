"""Phantom datasets in the layouts of the real ones, traps included."""

from busdata.phantoms.datasets import Layout
from busdata.phantoms.layouts import (
    breast,
    buid,
    bus_bra,
    bus_uc,
    bus_uclm,
    busi,
    busi_whu,
    folder,
    lus,
    mmotu,
    tdsc_abus,
    tg3k,
    tn3k,
    videobus,
)

_MODULES = (
    busi,
    bus_bra,
    breast,
    bus_uclm,
    busi_whu,
    buid,
    bus_uc,
    tn3k,
    tg3k,
    lus,
    mmotu,
    videobus,
    tdsc_abus,
    folder,
)

LAYOUTS: dict[str, Layout] = {module.LAYOUT.name: module.LAYOUT for module in _MODULES}
