"""`ricochet play`: puzzles or a match, in the terminal."""

import argparse
import os
import secrets
import sys
from collections.abc import Iterator

from ricochet_env.cli.inputs import add_rule_arguments
from ricochet_env.cli.terminal import printable
from ricochet_env.puzzles import open_puzzles
from ricochet_env.rules import Board, Puzzle, RicochetError, checks, pack
from ricochet_env.table import STRENGTHS, Player, Settings, Table, shortest_plan
from ricochet_env.table.settings import ENDINGS
from ricochet_env.terminal.match import NAME_WIDTH, Match
from ricochet_env.terminal.session import Session
from ricochet_env.terminal.solo import Solo

_BOTS = (*STRENGTHS, "learned")
_MOST_SEATS = 8  # The score table has to fit 24 lines.
# Solved before the game, so that kernels compile while their notice can be read and no clock runs.
_WARM_UP = Puzzle(Board.build(2, 2), {"red": (0, 0)}, ("red", (1, 1)))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "puzzles", nargs="?", metavar="PUZZLES", help="a file, a DriftingDroids ID or a suite (default: deal)"
    )
    add_rule_arguments(add)
    add("--seed", type=int, help="for the same puzzles and chips again")
    about = "Any of these starts a match instead of solo puzzles, in which --must-turn is on by default."
    add = parser.add_argument_group("match", about).add_argument
    add(
        "--bots",
        nargs="+",
        action="extend",
        type=str.lower,
        choices=_BOTS,
        metavar="BOT",
        help=", ".join(_BOTS),
    )
    add("--people", nargs="*", action="extend", metavar="NAME", help="who is at the keyboard (default: You)")
    add("--ending", type=str.lower, choices=ENDINGS, help="when the match ends (default: first_to)")
    add("--hourglass", type=float, metavar="SECONDS", help="bidding time after the first bid (default: 60)")


def run(args: argparse.Namespace) -> None:
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()) or os.environ.get("TERM") == "dumb":
        raise RicochetError("this needs a terminal for its input and output; try `ricochet show` or `solve`")
    from ricochet_env.terminal.app import PlayApp

    app = PlayApp(new_session(args))
    app.run()
    if app.return_code:
        sys.exit(app.return_code)


def new_session(args: argparse.Namespace) -> Session:
    seed = secrets.randbits(32) if args.seed is None else checks.integer("--seed", args.seed, 0)
    puzzles = _puzzles(args, seed)
    first = next(puzzles, None)
    if first is None:
        raise RicochetError(f"{args.puzzles}: there is no puzzle in it")
    options = {
        name: getattr(args, name) for name in ("ending", "hourglass") if getattr(args, name) is not None
    }
    session: Session
    if args.bots or args.people is not None or options:
        players = _players(args)
        settings = Settings(len(players), must_turn=args.must_turn is not False, **options)
        session = Match(Table.start(first, settings, seed), players)
    else:
        session = Solo(first, puzzles)
    shortest_plan(_WARM_UP)
    return session


def _puzzles(args: argparse.Namespace, seed: int) -> Iterator[Puzzle]:
    if args.puzzles == "-":
        raise RicochetError("PUZZLES cannot be -, as standard input is the keyboard")
    chosen = {name: getattr(args, name) for name in ("variant", "barriers", "must_turn")}
    source = open_puzzles(args.puzzles, **chosen, default_split="all")
    return (entry.puzzle for entry in source.stream(sys.maxsize, seed))


def _players(args: argparse.Namespace) -> list[tuple[str, Player | None]]:
    people, bots = ["You"] if args.people is None else args.people, args.bots or []
    if not 1 <= len(people) + len(bots) <= _MOST_SEATS:
        raise RicochetError(f"--people and --bots: a match seats 1 to {_MOST_SEATS} players in all")
    names = [printable(name, keep="")[:NAME_WIDTH] for name in (*people, *bots)]
    names = [
        f"{name[: NAME_WIDTH - 2]} {names[: seat + 1].count(name)}" if names.count(name) > 1 else name
        for seat, name in enumerate(names)
    ]
    players = [*[None] * len(people), *(STRENGTHS.get(bot) or _learned_player() for bot in bots)]
    return list(zip(names, players, strict=True))


def _learned_player() -> Player:
    from ricochet_agents.checkpoints import PRETRAINED, load_scorer
    from ricochet_agents.players.bidding import BeamPlayer

    scorer = load_scorer(PRETRAINED)
    scorer(pack([_WARM_UP]))
    return BeamPlayer(scorer)
