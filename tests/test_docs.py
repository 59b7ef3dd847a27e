"""The manual names only commands, options and pages that exist."""

import re
import shlex
from pathlib import Path

import click
import pytest

from endcap_cli.main import endcap

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def commands_in(page):
    for block in re.findall(r"^```(?:sh|console)\n(.*?)^```", page.read_text(), re.M | re.S):
        for line in block.replace("\\\n", " ").splitlines():
            if found := re.match(r"(?:\$ )?(?:\w+=\S+ )*endcap (.*?)(?: [|>&].*)?$", line):
                yield shlex.split(found[1], comments=True)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_every_command_parses(page):
    for arguments in commands_in(page):
        command = endcap
        while isinstance(command, click.Group) and not arguments[0].startswith("-"):
            command = command.commands[arguments.pop(0)]
        given, left_over, _ = command.make_parser(click.Context(command)).parse_args(arguments)
        assert not left_over
        assert all(isinstance(given.get(p.name), str | tuple | list) or p.envvar for p in command.params if p.required)


@each_page
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors_of(path), f"{target}#{anchor}"


def test_the_readme_lists_every_page_and_the_pages_show_commands():
    assert all(f"(docs/{page.name})" in PAGES[0].read_text() for page in PAGES[1:])
    assert sum(len(list(commands_in(page))) for page in PAGES) > 40


def test_every_setting_of_the_server_is_explained():
    manual = "".join((ROOT / "docs" / name).read_text() for name in ("serving.md", "security.md"))
    options = [option.opts[0] for option in endcap.commands["serve"].params]
    assert [option for option in options if f"`{option.replace('token-file', 'token')}`" not in manual] == []
