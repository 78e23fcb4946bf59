"""The manual's commands and the package, run as a user would."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.data import ROOT


def blocks(page, language):
    return "".join(
        re.findall(
            rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S
        )
    )


def test_the_walkthrough_and_the_other_examples_run(api, shared_site, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(*command):
        environment = shared_site.environment | {"PROTOLVQ_URL": api.url, "PATH": path}
        result = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    printed = run("sh", "-ec", blocks("docs/walkthrough.md", "sh"))
    assert "AUROC" in api.get(re.search(r"Report: (\S+)", printed)[1]).text
    assert "Model colon-age:1" in printed
    assert (tmp_path / "predictions.csv").read_text().count('"colon:2"') == 6
    run("sh", "-ec", blocks("docs/clients.md", "sh"))
    assert (tmp_path / "predictions.csv").read_text().count('"colon:1"') == 6
    assert "colon:3" in run(
        "sh",
        "-ec",
        "\n".join(
            re.findall("^(?:protolvq|python) .*", blocks("README.md", "sh"), re.M)
        ),
    )
    assert "value=" in run(
        sys.executable,
        "-c",
        blocks("docs/files.md", "python") + blocks("docs/clients.md", "python"),
    )


def test_links_between_pages_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {
            re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in headings
        }

    broken = []
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for path, anchor in re.findall(
            r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text()
        ):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
