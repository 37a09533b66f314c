"""How far PPO gets on real boards without imitation, with the network of `pretrained-v1`.

    python experiments/ppo_from_scratch.py [FOLDER]

It trains into FOLDER, or goes on with the run there, and writes its table.
"""

import argparse
from dataclasses import asdict

import torch
from leaderboard import HEADER, cells
from machine import cpu_name
from reporting import publish, table

from ricochet_agents import evaluate, load_agent
from ricochet_agents.allocator import keep_freed_memory
from ricochet_agents.checkpoints import load_network
from ricochet_agents.training import ppo


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", default="runs/ppo-from-scratch")
    folder = parser.parse_args().folder
    torch.set_num_threads(1)
    keep_freed_memory()
    settings = ppo.Settings(
        **asdict(load_network("pretrained-v1").shape), steps=80_000, learning_rate=0.002, val_puzzles=300
    )
    run = ppo.train(settings, folder)
    agents = {
        "PPO (no repeats)": load_agent(folder),
        "PPO, repeats allowed": load_agent(folder, avoid_repeats=False),
    }
    result = evaluate(agents, "classic", progress=True)
    publish(
        "ppo",
        table(
            ["Classic suite, no beam", *HEADER],
            [[name, *cells([result[name]], result[name]["seconds"]["value"])] for name in agents],
        ),
        f"The network of `pretrained-v1`, untrained, with the shaped reward and the curriculum. One seed, "
        f"{run.step:,} steps, on one thread of {cpu_name()}. "
        "From `python experiments/ppo_from_scratch.py`.",
    )


if __name__ == "__main__":
    main()
