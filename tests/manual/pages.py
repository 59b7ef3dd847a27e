"""The manual's pages, and the code in them."""

import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).parent.parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks_in(page):
    """Each fenced block's language and text."""
    found = re.findall(r"^ *```(\w*)\n(.*?)^ *```", page.read_text(), re.M | re.S)
    return [(language, textwrap.dedent(text)) for language, text in found]


def commands_of(language, text):
    """A command goes on in lines that are indented. In a `console` block, it is a line with a prompt."""
    if language == "console":
        return re.findall(r"^\$ (.*)", text, re.M)
    commands = re.findall(r"^\S.*(?:\n .*)*", text, re.M) if language == "sh" else []
    return [re.sub(r" +# .*", "", command) for command in commands]
