"""Find and prove duplicates in ultrasound datasets, and build leak-free splits. Each command is a function here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from busdata.errors import BusdataError

if TYPE_CHECKING:  # for editors and type checkers; `__getattr__` does the same when the program runs
    from busdata.api.audit import audit
    from busdata.api.compare import compare
    from busdata.api.demo import demo
    from busdata.api.evaluate import evaluate
    from busdata.api.export import export
    from busdata.api.ingest import ingest
    from busdata.api.leaks import leaks
    from busdata.api.patients import patients
    from busdata.api.predict import predict
    from busdata.api.prior import prior
    from busdata.api.sources import list_sources
    from busdata.api.split import split
    from busdata.api.status import status, verify
    from busdata.api.train import train

__version__ = "0.1.0"
__all__ = [
    "BusdataError",
    "audit",
    "compare",
    "demo",
    "evaluate",
    "export",
    "ingest",
    "leaks",
    "list_sources",
    "patients",
    "predict",
    "prior",
    "split",
    "status",
    "train",
    "verify",
]

_MODULES = {"list_sources": "sources", "verify": "status"}  # the others are named after their function


def __getattr__(name: str) -> Any:
    """Import a function when it is first used, so that `busdata --help` loads no pandas."""
    if name not in __all__:
        raise AttributeError(f"module 'busdata' has no attribute '{name}'")
    return getattr(import_module(f"busdata.api.{_MODULES.get(name, name)}"), name)


def __dir__() -> list[str]:
    return __all__
