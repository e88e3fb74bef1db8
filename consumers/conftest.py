"""Each export, read by the tool for which it is made. `make test-consumers` installs those tools and runs these."""

from tests.exports.conftest import export, stills, volumes

__all__ = ["export", "stills", "volumes"]
