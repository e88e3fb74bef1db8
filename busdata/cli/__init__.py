"""The command line. Commands call the package's functions, which import what they need when they run."""

from busdata.cli.commands import app

__all__ = ["app"]
