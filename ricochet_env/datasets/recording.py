"""Episodes of a stated quality, played in batches."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from ricochet_env.envs.engine import Engine
from ricochet_env.rules import Puzzle

Policy: TypeAlias = Callable[[Engine, int], np.ndarray]
"""From the episodes and the number of their step to an action for each; -1 to give up."""


def erring(mistakes: float, random: np.random.Generator) -> Policy:
    """Plays an optimal move, or with the chance `mistakes` a legal one that is not, if there is one."""

    def act(engine: Engine, step: int) -> np.ndarray:
        legal, errs = engine.episodes.masks, random.random((engine.count, 1)) < mistakes
        wanted = engine.labeller.current["optimal_actions"] != errs
        return (legal * (1 + wanted + random.random(legal.shape))).argmax(axis=1)

    return act


def at_random(random: np.random.Generator) -> Policy:
    return lambda engine, step: (engine.episodes.masks * random.random(engine.episodes.masks.shape)).argmax(
        axis=1
    )


def by_agent(agent: Any) -> Policy:
    """An agent of `ricochet_agents` plans each episode at its start, as it does in an evaluation."""
    plans: list[list[int]] = []

    def act(engine: Engine, step: int) -> np.ndarray:
        if step == 0:
            from ricochet_agents.evaluation.episodes import play_episodes

            starts = [engine.puzzle(env) for env in range(engine.count)]
            games = zip(starts, play_episodes(agent, starts, engine.step_rules.max_steps), strict=True)
            plans[:] = [list(map(start.actions.index, episode.moves)) for start, episode in games]
        return np.array([plan[step] if step < len(plan) else -1 for plan in plans])

    return act


def record(engine: Engine, starts: Sequence[Puzzle | int], policy: Policy) -> Iterator[dict[str, Any]]:
    """An episode from each puzzle or seed, in Minari's terms. An engine has room for exactly that many."""
    if isinstance(starts[0], Puzzle):
        for env, start in enumerate(starts):
            engine.place(env, start)
    else:
        engine.randomness.reseed(dict(enumerate(starts)))  # type: ignore[arg-type]
        engine.deal(np.arange(engine.count))
    episodes, steps = engine.episodes, np.zeros(engine.count, int)

    def look() -> dict[str, Any]:
        labels = {
            name: engine.labeller.current[name]
            for name in engine.labeller.current.keys() - {"optimal_actions"}
        }
        infos = {"action_mask": episodes.masks, "is_success": episodes.solved} | labels
        return {
            "observations": engine.observe(episodes.states),
            "infos": {name: each.copy() for name, each in infos.items()},
        }

    seen, played, going = [look()], list[Any](), ~episodes.solved
    while (going := going & ((actions := policy(engine, len(played))) >= 0)).any():
        episodes.actions[going] = actions[going]  # The others repeat their last, which is blocked.
        engine.step()
        seen.append(look())
        played.append(
            {
                "actions": episodes.actions.copy(),
                "rewards": episodes.rewards.copy(),
                "terminations": episodes.terminated.copy(),
            }
        )
        steps += going
        going &= ~(episodes.terminated | episodes.truncated)
    states, moves = _stacked(seen), _stacked(played) if played else {}
    for env in np.flatnonzero(steps).tolist():
        episode = _cut(states, env, steps[env] + 1) | _cut(moves, env, steps[env])
        ends = np.arange(1, steps[env] + 1) == steps[env]
        episode["truncations"] = ends & (
            ~episode["terminations"] | (steps[env] == engine.step_rules.max_steps)
        )
        yield episode | {"start": starts[env]}


def _stacked(steps: list[Any]) -> Any:
    """(environments, steps, ...), in dicts like each step's."""
    if isinstance(steps[0], dict):
        return {name: _stacked([step[name] for step in steps]) for name in steps[0]}
    return np.stack(steps, axis=1)


def _cut(stacked: dict[str, Any], env: int, steps: int) -> dict[str, Any]:
    return {
        name: _cut(part, env, steps) if isinstance(part, dict) else part[env, :steps]
        for name, part in stacked.items()
    }
