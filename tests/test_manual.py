"""The README and the docs, tried as a reader would."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from locum.cli import build_parser
from tests.support.index import Index
from tests.support.practice import Practice

TOP = Path(__file__).parents[1]
PAGES = [*sorted(TOP.glob("*.md")), *sorted(TOP.glob("docs/*.md"))]
# The others need a forge, a deployment, or a case, flaw or file that only their own story has.
_RUNS_ANYWHERE = re.compile(
    r"locum (scan( --.*)?|verify|debrief.*|logbook .*|evidence \w+( --unsigned)?|autopsy|history)"
)


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def lines(page):
    blocks = [token.content for token in tokens(page) if token.type in ("fence", "code_block")]
    return [re.sub(r"^\$ |\s{2,}#.*", "", line) for block in blocks for line in block.replace("\\\n", "").splitlines()]


def commands(page):
    return [line for line in lines(page) if line.startswith("locum ") and "ledger entry" not in line]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    inline = [child for token in tokens(page) for child in token.children or ()]
    for link in filter(None, (child.attrGet("href") or child.attrGet("src") for child in inline)):
        if "://" not in link:
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists(), link
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], link


def test_every_command_and_option_that_is_named_exists():
    parser = build_parser()
    for page in PAGES:
        for line in commands(page):
            parser.parse_args(shlex.split(re.split(r" [|>&]", line)[0])[1:])
    helps = {name: own.format_help() for name, own in parser._subparsers._group_actions[0].choices.items()}
    manual = "".join(page.read_text() for page in PAGES)
    for name, rest in re.findall(r"`locum (?!ledger entry)(\w+)([^`]*)`", manual):
        assert [option for option in re.findall(r"--[\w-]+", rest) if option not in helps[name]] == [], name
    assert [name for name in helps if not re.search(rf"(locum|make) {name}\b", manual)] == []


@pytest.mark.slow
def test_the_readmes_first_steps_merge_an_upgrade_and_the_manuals_commands_run_after_them(tmp_path, monkeypatch):
    def type_(line):
        done = subprocess.run(["bash", "-c", line], cwd=project.path, capture_output=True, text=True, check=False)
        findings = line.startswith(("locum scan", "locum autopsy"))
        assert done.returncode in ((0, 1) if findings else (0,)), f"{line}\n{done.stdout}{done.stderr}"
        return done.stdout

    with Index() as index:
        project = Practice.create(tmp_path / "project").furnish(index)
        project.commit({"MANDATE.md": None}, days_ago=60)
        monkeypatch.setenv("UV_DEFAULT_INDEX", index.url)
        said = [type_(line) for line in lines(TOP / "README.md") if line.startswith(("locum ", "git "))][-1]
        type_(re.search(r"locum approve .*", said)[0])
        type_("locum run")
        assert project.landed() == ["Upgrade alpha from 1.0.0 to 1.0.1"]

        runnable = sorted({line for page in PAGES for line in commands(page) if _RUNS_ANYWHERE.fullmatch(line)})
        assert len(runnable) > 8
        for line in runnable:
            type_(line)
