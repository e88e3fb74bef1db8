"""The two offline pages: an audit's report, and the pictures of a leak check."""

from busdata.report.content import Content
from busdata.report.page import render

__all__ = ["Content", "render"]
