"""Writing an experiment's result where the docs include it from."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from ricochet_env.files import write_atomically

RESULTS = Path(__file__).with_name("results")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))


def publish(name: str, *paragraphs: str) -> None:
    text = "\n\n".join(paragraph.strip() for paragraph in paragraphs) + "\n"
    write_atomically(RESULTS / name, text)
    print(text)
