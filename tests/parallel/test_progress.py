import sys

import pytest

from busdata.parallel import tracked


@pytest.mark.parametrize("terminal", [True, False])
def test_items_pass_through_and_only_a_terminal_gets_the_bar(terminal, capsys, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    assert list(tracked("abc", "Reading [red]", 3)) == ["a", "b", "c"]
    shown = capsys.readouterr().err
    assert ("Reading [red]" in shown and "3/3" in shown) if terminal else shown == ""
