"""Writing an experiment's result into the page of the manual where it belongs."""

import gzip
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from ricochet_env.files import write_atomically

RESULTS = Path(__file__).with_name("results")
"""Raw data that is worth keeping."""
TRACK_RESULTS = RESULTS / "tracks"
DOCS = Path(__file__).parents[1] / "docs"
README = DOCS.with_name("README.md")


def store_result(name: str, result: dict[str, Any]) -> None:
    """Keep a track's result, compressed. Suites that the file has besides stay in it."""
    path = TRACK_RESULTS / f"{name}.json.gz"
    with FileLock(RESULTS / "tracks.lock"):
        if path.exists():
            stored = json.loads(gzip.decompress(path.read_bytes()))
            if (
                stored["format_version"] != result["format_version"]
                and stored["suites"].keys() - result["suites"].keys()
            ):
                raise SystemExit(f"{path} is of another version, so delete it and play all its suites again")
            result = result | {"suites": stored["suites"] | result["suites"]}
        write_atomically(path, gzip.compress(json.dumps(result, separators=(",", ":")).encode(), mtime=0))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    first, *others = (f"| {' | '.join(row)} |\n" for row in (header, *rows))
    return "".join([first, "|---" * len(header) + "|\n", *others])


def publish(name: str, *paragraphs: str) -> None:
    """Replace what stands between `<!-- result: NAME -->` and `<!-- end of result -->`, in whichever page."""
    text = "\n\n".join(paragraph.strip() for paragraph in paragraphs)
    place = re.compile(rf"(<!-- result: {re.escape(name)} -->\n).*?(<!-- end of result -->)", re.DOTALL)
    pages = [page for page in (README, *DOCS.rglob("*.md")) if place.search(page.read_text(encoding="utf-8"))]
    if len(pages) != 1:
        raise SystemExit(f"expected one page with a place for {name!r}, found {len(pages)}:\n{text}")
    old = pages[0].read_text(encoding="utf-8")
    write_atomically(pages[0], place.sub(lambda found: f"{found[1]}\n{text}\n\n{found[2]}", old))
    print(text)
