"""The audit as one offline page."""

from busdata.report.content import Content
from busdata.report.page import render

__all__ = ["Content", "render"]
