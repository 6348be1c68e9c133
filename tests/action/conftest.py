import json

import pytest

from gpuwhy.workflows.action import github
from gpuwhy.workflows.action.step import main
from tests.action.mock import REPOSITORY, TOKEN, Api


@pytest.fixture
def api():
    with Api() as server:
        yield server
        server.shutdown()


@pytest.fixture
def environ(api, tmp_path):
    """What a runner sets."""
    (tmp_path / "event.json").write_text(json.dumps({"action": "opened", "issue": {"number": 7}}))
    return {
        "GITHUB_API_URL": api.address,
        "GITHUB_TOKEN": TOKEN,
        "GITHUB_REPOSITORY": REPOSITORY,
        "GITHUB_WORKSPACE": str(tmp_path),
        "GITHUB_EVENT_PATH": str(tmp_path / "event.json"),
        "GITHUB_OUTPUT": str(tmp_path / "output"),
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
    }


@pytest.fixture
def waits(monkeypatch):
    asked = []
    monkeypatch.setattr(github.time, "sleep", asked.append)
    return asked


@pytest.fixture
def run(environ, tmp_path, waits):
    """Runs the step, and gives its outputs; None if it failed."""

    def run(**variables):
        (tmp_path / "output").write_text("")
        if main({**environ, **variables}):
            return None
        return dict(line.split("=") for line in (tmp_path / "output").read_text().splitlines())

    return run
