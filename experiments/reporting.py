"""Writing an experiment's result into the page of the manual where it belongs."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ricochet_env.files import write_atomically

RESULTS = Path(__file__).with_name("results")
"""Raw data that is worth keeping."""
DOCS = Path(__file__).parents[1] / "docs"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))


def publish(name: str, *paragraphs: str) -> None:
    """Replace what stands between `<!-- result: NAME -->` and `<!-- end of result -->`, in whichever page."""
    text = "\n\n".join(paragraph.strip() for paragraph in paragraphs)
    place = re.compile(rf"(<!-- result: {re.escape(name)} -->\n).*?(<!-- end of result -->)", re.DOTALL)
    pages = [page for page in DOCS.rglob("*.md") if place.search(page.read_text(encoding="utf-8"))]
    if len(pages) != 1:
        raise SystemExit(f"expected one page with a place for {name!r}, found {len(pages)}:\n{text}")
    old = pages[0].read_text(encoding="utf-8")
    write_atomically(pages[0], place.sub(lambda found: f"{found[1]}\n{text}\n\n{found[2]}", old))
    print(text)
