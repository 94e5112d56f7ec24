"""Markdown tables, and their places in the manual."""

import sys
from pathlib import Path

DOC = Path(__file__).parents[1] / "doc"


def row(*cells):
    return "| " + " | ".join(map(str, cells)) + " |"


def header(*names):
    return row(*names) + "\n" + "|---" * len(names) + "|"


def write_section(name, lines):
    """Print ``lines`` as they come, and put them between the manual's markers for ``name``."""
    marker = f"<!-- {name} -->\n"
    (page,) = (each for each in DOC.glob("*.md") if marker in each.read_text("utf-8"))
    print(f"\n{name}")
    text = ""
    for line in lines:
        print(line, flush=True)
        text += line + "\n"
    before, _, rest = page.read_text("utf-8").partition(marker)
    page.write_text(f"{before}{marker}\n{text}\n{rest[rest.index('<!-- end -->') :]}", "utf-8")


def choose(names):
    """Return the names that the command line gives, or else all of them."""
    if unknown := set(sys.argv[1:]) - set(names):
        sys.exit(f"There is no section {unknown.pop()!r}; there are {list(names)}.")
    return sys.argv[1:] or list(names)


def write_sections(sections):
    """Renew the chosen sections. ``sections`` maps each name to a function that yields lines."""
    for name in choose(sections):
        write_section(name, sections[name]())
