import io
import sys

import pytest

from gpuwhy.cli import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def shown(monkeypatch, stream, patience):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "PATIENCE", patience)
    with progress.ProgressBar("Reading") as bar:
        bar(250_000_000, 500_000_000)
    return stream.getvalue()


def test_long_work_on_a_terminal_shows_a_bar_and_erases_it(monkeypatch):
    text = shown(monkeypatch, Terminal(), 0)
    assert "Reading" in text and "250.0/500.0 MB" in text
    assert "\x1b[2K" in text.rpartition("MB")[2]


@pytest.mark.parametrize(("stream", "patience"), [(io.StringIO, 0), (Terminal, 1000)])
def test_short_or_piped_work_shows_nothing(monkeypatch, stream, patience):
    assert shown(monkeypatch, stream(), patience) == ""
