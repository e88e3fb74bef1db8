"""Help without the Python types that Typer shows beside flags and repeated options."""

from typing import Any

from typer.core import TyperCommand, TyperGroup, TyperOption


class PlainCommand(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _plain(super().get_params(ctx))


class PlainGroup(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _plain(super().get_params(ctx))


def _plain(params: list[Any]) -> list[Any]:
    for option in params:
        if isinstance(option, TyperOption) and option.metavar is None and (option.is_flag or option.multiple):
            option.metavar = "" if option.is_flag else "NAME"
    return params
