"""What `make demo` runs: solve a board, train an agent, and score it. `python demo.py FOLDER`."""

import sys
from pathlib import Path

import torch

from ricochet_agents import evaluate
from ricochet_agents.allocator import keep_freed_memory
from ricochet_agents.training import imitation
from ricochet_env import deal, render, solve

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
keep_freed_memory()
torch.set_num_threads(1)  # For so small a network, more threads gain little, and stall on a busy machine.

solution = solve(deal(seed=11, split="val"))
print(render.to_text(solution))
(folder / "solution.gif").write_bytes(render.to_gif(solution))

network = "routes:rounds=2,width=32,action_width=32"
settings = imitation.Settings(network=network, learning_rate=0.008, minutes=1.5, val_puzzles=200)
run = imitation.train(settings, folder / "agent")

agents = {"yours": run.folder} | {name: name for name in ("pretrained", "heuristic", "random")}
result = evaluate(agents, "classic", count=400, progress=True)
result.save_report(folder / "report.html")
optimal = {name: result[name]["optimal"]["value"] for name in agents}
print(f"""
{result}

Your network learned from {run.step:,} positions that the solver labelled, in {run.seconds:.0f} seconds.
On boards that it never saw, it plays {optimal["yours"]:.0%} of the puzzles in the fewest possible moves.
A hand-written rule plays {optimal["heuristic"]:.0%}, and the shipped player {optimal["pretrained"]:.0%}.

Open {folder / "report.html"} for plots and its worst mistakes,
and {folder / "solution.gif"} for the board at the top. Then read docs/quickstart.md.""")
