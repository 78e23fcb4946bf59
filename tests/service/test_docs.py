"""The manual's commands and the package, run as a user would."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from protolvq_service.settings import Settings

from tests.support.data import ROOT
from tests.support.fixtures import on_sqlite_only, require


def blocks(page, language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S))


@on_sqlite_only
def test_the_walkthrough_and_the_other_examples_run(api, shared_site, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(*command):
        environment = shared_site.environment | {"PROTOLVQ_URL": api.url, "PATH": path}
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    printed = run("sh", "-ec", blocks("docs/walkthrough.md", "sh"))
    assert "AUROC" in api.get(re.search(r"Report: (\S+)", printed)[1]).text
    assert '"model": "colon:2"' in printed
    assert len((tmp_path / "predictions.csv").read_text().splitlines()) == 7
    assert "colon:3" in run("sh", "-ec", "\n".join(re.findall("^protolvq .*", blocks("README.md", "sh"), re.M)))
    assert "value=" in run(
        sys.executable, "-c", blocks("docs/files.md", "python") + blocks("docs/clients.md", "python")
    )


def test_every_setting_is_documented():
    page = (ROOT / "docs/deployment.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name.upper()}`" not in page] == []


def test_the_compose_file_is_valid_and_has_no_default_password():
    command = [require(shutil.which("docker-compose"), "docker-compose"), "--env-file", os.devnull, "config", "-q"]
    assert subprocess.run(command, cwd=ROOT, env={"POSTGRES_PASSWORD": "x"}).returncode == 0
    assert "POSTGRES_PASSWORD" in subprocess.run(command, cwd=ROOT, env={}, capture_output=True, text=True).stderr
