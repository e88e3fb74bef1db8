"""Each export, read by the tool for which it is made. `make test-consumers` runs these in their own environment."""

from tests.exports.conftest import export, stills, volumes

__all__ = ["export", "stills", "volumes"]
