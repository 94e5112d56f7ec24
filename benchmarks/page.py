"""Markdown tables, and their places in the manual."""

from pathlib import Path

DOC = Path(__file__).parents[1] / "doc"


def row(*cells):
    return "| " + " | ".join(map(str, cells)) + " |"


def header(*names):
    return row(*names) + "\n" + "|---" * len(names) + "|"


def write_section(page, name, lines):
    """Print ``lines`` as they come, and put them between the page's markers for ``name``."""
    print(f"\n{name}")
    text = ""
    for line in lines:
        print(line, flush=True)
        text += line + "\n"
    before, start, rest = (DOC / page).read_text("utf-8").partition(f"<!-- {name} -->\n")
    after = rest[rest.index("<!-- end -->") :]
    (DOC / page).write_text(f"{before}{start}\n{text}\n{after}", "utf-8")
