"""A round robin of two-player table games between the solver bots and the learned agent.

python experiments/tournament.py
"""

import argparse
import itertools
import shlex
import sys
from pathlib import Path

import numpy as np
from reporting import publish, table
from tqdm import tqdm

from ricochet_agents.checkpoints import PRETRAINED, load_scorer
from ricochet_agents.evaluation.intervals import share
from ricochet_agents.evaluation.tables import format_estimate
from ricochet_agents.players.bidding import BeamPlayer
from ricochet_env import deal_many
from ricochet_env.files import write_atomically
from ricochet_env.table import STRENGTHS, Player, play_match

Wins = dict[tuple[str, str], list[bool]]
"""For a player and an opponent: whether the player won each match outright."""


def round_robin(players: dict[str, Player], matches: int, seed: int) -> Wins:
    """Every pair plays the same test boards, and swaps seats after each."""
    starts = deal_many(matches, seed, split="test")
    wins: Wins = {pair: [] for pair in itertools.permutations(players, 2)}
    fixtures = list(itertools.product(itertools.combinations(players, 2), range(matches)))
    for number, (pair, board) in enumerate(tqdm(fixtures, unit="match", disable=None)):
        names = pair[::-1] if board % 2 else pair
        # Each match has its own chips and luck, so that a player's results are not copies of each other.
        final = play_match(
            [players[name] for name in names], starts[board], seed=seed * len(fixtures) + number
        )
        wins[names].append(final.winners == (0,))
        wins[names[::-1]].append(final.winners == (1,))
    return wins


def win_table(wins: Wins) -> str:
    names = list(dict.fromkeys(name for name, _ in wins))
    matches = len(next(iter(wins.values())))
    rows = []
    for name in names:
        overall = [won for other in names for won in wins.get((name, other), [])]
        rows.append(
            [name, _rate(overall, matches), *(_rate(wins.get((name, other), []), matches) for other in names)]
        )
    return table(["player", "against all", *names], rows)


def _rate(won: list[bool], boards: int) -> str:
    found = share(np.array(won), np.arange(len(won)) % boards)  # Every pair plays the same boards.
    return format_estimate(found, 100, 0) if won else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--matches", type=int, default=20, help="per pair of players (default: 20)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--checkpoint", help="the learned agent's weights (default: pretrained)")
    parser.add_argument("--out", type=Path, help="write the table here, and not into the manual")
    args = parser.parse_args()

    import torch

    torch.set_num_threads(1)
    learned = BeamPlayer(load_scorer(args.checkpoint or PRETRAINED))
    wins = round_robin({**STRENGTHS, "learned": learned}, args.matches, args.seed)
    shared = sum(not (a or b) for x, y in wins if x < y for a, b in zip(wins[x, y], wins[y, x], strict=True))
    command = shlex.join(["experiments/tournament.py", *sys.argv[1:]])
    report = (
        f"{win_table(wins)}\n"
        "The percentage of matches that the row's player won, with 95% intervals. "
        f"Each pair played {args.matches} matches on classic test boards, first to 8 chips, "
        f"with `must_turn` (ties in all: {shared}). From `{command}`. "
        "Thinking time is simulated, so the machine's speed plays no part.\n"
    )
    if args.out:
        write_atomically(args.out, report)
        print(report)
    else:
        publish("tournament", report)


if __name__ == "__main__":
    main()
