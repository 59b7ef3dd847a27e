"""The manual has no broken link, and leaves out no page or setting."""

import re

import pytest

from endcap_cli.main import endcap
from tests.manual.pages import PAGES, ROOT

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors_of(path), f"{target}#{anchor}"


def test_the_readme_lists_every_page():
    assert all(f"(docs/{page.name})" in PAGES[0].read_text() for page in PAGES[1:])


def test_every_setting_of_the_server_is_explained():
    manual = "".join((ROOT / "docs" / name).read_text() for name in ("serving.md", "security.md"))
    options = [option.opts[0] for option in endcap.commands["serve"].params]
    assert [option for option in options if f"`{option.replace('token-file', 'token')}`" not in manual] == []
