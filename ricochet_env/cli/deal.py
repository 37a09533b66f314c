"""`ricochet deal`."""

import argparse
import json
import secrets

from ricochet_env.cli.guard import Guard
from ricochet_env.cli.inputs import SOURCES, add_source_arguments, files_of, named_source
from ricochet_env.cli.outputs import add_output_arguments, output_format, write_files, write_puzzles
from ricochet_env.language import prompt_row
from ricochet_env.puzzles import PuzzleList, open_puzzles
from ricochet_env.rules import RicochetError, checks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-n", "--count", type=int, default=1, metavar="N", help="how many puzzles (default: 1)")
    add("--seed", type=int, metavar="S", help="default: a random one")
    add("--puzzles", metavar="SOURCE", help=f"draw from this instead of dealing: {SOURCES}")
    add_source_arguments(add, "deals and generators default to train")
    add(
        "--prompts",
        nargs="?",
        const="list",
        type=str.lower,
        choices=("list", "grid"),
        help="write prompts for language models, with the walls in this form (default: list)",
    )
    add("--chat", action="store_true", help="with --prompts: each as a user's chat message")
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> None:
    count = checks.integer("--count", args.count, 1)
    seed = secrets.randbits(63) if args.seed is None else args.seed
    if args.prompts is None and args.chat:
        raise RicochetError("--chat: this goes with --prompts")
    if args.prompts is not None and output_format(args.out, args.to) != "jsonl":
        raise RicochetError("--prompts: they are written as JSON lines, so name the file NAME.jsonl")
    source = open_puzzles(
        named_source(args.puzzles),
        **{name: getattr(args, name) for name in ("variant", "split", "barriers", "must_turn")},
        default_split="train" if args.prompts or args.split is None else "all",
    )
    if isinstance(source, PuzzleList):
        source = source.shuffled(seed)
    # A prompt needs a puzzle that has an answer.
    source = source.within(
        1 if args.prompts and args.min_length is None else args.min_length, args.max_length
    )
    if isinstance(source, PuzzleList) and len(source := source.take(count)) < count:
        raise RicochetError(f"--count: there are only {len(source):,} such puzzles")
    guard, entries = Guard(files_of([args.puzzles] if args.puzzles else [])), source.stream(count, seed)
    if args.prompts is None:
        write_puzzles((entry.puzzle for entry in entries), args.out, args.to, guard)
        return
    rows = (prompt_row(entry.puzzle, entry.length, args.prompts, chat=args.chat) for entry in entries)
    write_files([(args.out, lambda: (json.dumps(row) + "\n" for row in rows))], guard)
