"""The docs' commands and code run, against the simulator, in the order that a reader meets them."""

import csv
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from code4uie import Files
from code4uie.testing import Simulator

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def answer(request):
    if "Codeine" in request.question:
        return 'result = [Drug("Codeine"), Symptom("nausea"), Causes(Drug("Codeine"), Symptom("nausea"))]'
    return "result = []"


def shell(script, folder, **variables):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", **variables}
    done = subprocess.run(["bash", "-e", "-c", script], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_tutorial_and_the_pages_that_build_on_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "schema.py").write_text(blocks("docs/tutorial.md", "python")[0])
    with Simulator(answer=answer) as server:
        printed = shell(
            "".join(blocks("docs/tutorial.md", "sh")),
            tmp_path,
            MODEL=f"--model openai:gpt-6-luna --base-url {server.url}",
        )
        assert re.search(r"overall +100.0 +100.0 +100.0", printed)
        assert "Codeine gave him nausea." in (tmp_path / "causes.csv").read_text()
        for page in ("docs/method.md", "docs/output.md", "docs/viewer.md", "docs/scores.md"):
            shell("".join(blocks(page, "sh")), tmp_path)
        exec(blocks("docs/python.md", "python")[0].replace("base_url=None", f"base_url={server.url!r}"), {})
    assert {record.id for record in Files("drugs.jsonl")} == {"notes/first.txt", "notes/second.txt"}


REPLIES = {
    "Tylenol": 'Reaction(drug=["Tylenol"], effect=["jaundice"], dose_mg=1000, onset="2024-03-03")',
    "Codeine": 'Reaction(drug=["Codeine"], effect=["nausea", "rash"], dose_mg=None, onset=None)',
    "Monday": """Organization("Red Fox", name="Red Fox"), Organization("Acme Corp.", name="Acme"),
        Attack("broke into", attacker=[Organization("Red Fox")], victim=[Organization("Acme Corp.")])""",
    "Oslo": """Organization("RedFox", name="Red Fox"), Organization("Oslo Airport", name="Oslo Airport"),
        Organization("ACME", name="Acme"), Organization("Blue Owl", name="Blue Owl"),
        Attack("locked", attacker=[Organization("RedFox")], victim=[Organization("Oslo Airport")]),
        Attack("hit", attacker=[Organization("Blue Owl")], victim=[Organization("ACME")])""",
}


def follow(page, folder):
    def answer(request):
        return f"result = [{''.join(reply for word, reply in REPLIES.items() if word in request.question)}]"

    (folder / "schema.py").write_text(blocks(page, "python")[0])
    with Simulator(answer=answer) as server:
        shell("".join(blocks(page, "sh")), folder, MODEL=f"--model openai:gpt-6-luna --base-url {server.url}")


def test_reports_become_the_table_that_the_page_shows(tmp_path):
    follow(page := "docs/reports-to-table.md", tmp_path)
    lines = re.findall(r"^\| (.*) \|$", (ROOT / page).read_text(), re.MULTILINE)
    shown = [[cell.strip() for cell in line.split("|")] for line in lines]
    with (tmp_path / "reactions.csv").open(encoding="utf-8-sig") as file:
        assert sorted(row[: len(shown[0])] for row in csv.reader(file)) == sorted(shown)


def test_articles_become_a_graph_that_answers_as_the_page_shows(tmp_path, monkeypatch, capsys):
    pytest.importorskip("networkx")
    follow(page := "docs/articles-to-graph.md", tmp_path)
    monkeypatch.chdir(tmp_path)
    exec(blocks(page, "python")[1], {})
    assert sorted(capsys.readouterr().out.splitlines()) == sorted(blocks(page, "text")[0].splitlines())


@pytest.mark.parametrize("page", ["docs/schemas.md", "docs/models.md", "docs/testing.md"])
def test_a_pages_python_runs(page):
    exec(blocks(page, "python")[0], {})


def test_the_documented_record_reads_back_unchanged(tmp_path):
    (file := tmp_path / "record.json").write_text(blocks("docs/schemas.md", "json")[0])
    assert [record.to_json() for record in Files(file)] == [json.loads(file.read_text())]


def test_every_link_leads_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in [heading.lower().replace(" ", "-") for heading in headings], (page, anchor)
