"""The models, and all else that needs torch. `busdata.train`, `evaluate` and `predict` run them."""

from typing import TYPE_CHECKING, Any

from busdata_trainers.extra import train_extra

if TYPE_CHECKING:
    from busdata_trainers.dataset import ManifestDataset

__all__ = ["ManifestDataset"]


def __getattr__(name: str) -> Any:
    """Import torch when it is first needed, so that busdata can name its absence."""
    if name not in __all__:
        raise AttributeError(f"module 'busdata_trainers' has no attribute '{name}'")
    with train_extra():
        from busdata_trainers.dataset import ManifestDataset
    return ManifestDataset
