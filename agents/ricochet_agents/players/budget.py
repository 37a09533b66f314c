"""A search that scores at most so many states, and spends what its first plan leaves on shortening it.

It passes down the depths again and again, and scores the best waiting state of each. So the first pass
is greedy play, and k passes are like a beam of k that need not know k beforehand.
"""

import contextlib
import gc
import heapq
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ricochet_agents.players import search
from ricochet_env.rules import Batch, check_batch, children, position_keys
from ricochet_env.rules.moves import MOVE_CODES
from ricochet_env.rules.play import solved
from ricochet_env.rules.state import MAX_CELLS, STATE

MAX_NODES = 1_000_000
# A waiting state's rank adds up its parent's estimate, its line's -log p, and a price for old moves.
_FADING = 0.5
"""What is left of a move's -log p one move later."""
_NOVELTY = 2.0
"""Times log(1 + the uses of this robot, direction and landing), or reorderings would eat the budget."""
_TRUST = 0.8
"""A state waits behind all others if even this share of its estimate would not shorten the plan."""
_HOPELESS = 1e3
_BLIND_AT_ONCE = 16


class Child(NamedTuple):
    key: int
    state: bytes
    code: int
    loss: float
    """-log p of its move."""
    slide: int
    """Names the robot, the direction and the landing."""
    wins: bool


class Node(NamedTuple):
    """A scored state."""

    state: bytes
    estimate: float
    children: list[Child]
    has_logits: bool


class Graph:
    """What one puzzle's search has scored. States are known by their `position_keys`."""

    def __init__(self, key: int, state: bytes, budget: int, max_moves: int, breadth_first: bool) -> None:
        self.nodes: dict[int, Node] = {}
        self.length, self.found_after = max_moves + 1, 0
        """Of the best plan, and the count of states that it took."""
        self._budget, self._breadth_first = budget, breadth_first
        self._ways: dict[int, tuple[int, int | None, int]] = {}
        """For each scored state: its least depth, its parent there, and the move."""
        self._win: tuple[int, int] | None = None
        self._waiting: dict[int, list[tuple[float, float, int, Child]]] = defaultdict(list)
        self._uses: Counter[int] = Counter()
        self.wanted = self._search(Child(key, state, -1, 0, 0, False))
        """Gives the states to score next. Put them into `nodes` before asking again."""

    @property
    def is_solved(self) -> bool:
        return self._win is not None

    def plan(self) -> list[int]:
        """Move codes: the shortest plan; or else to the state with the least estimate, and one move on."""
        key = self._win[0] if self._win else min(self.nodes, key=lambda each: self.nodes[each].estimate)
        likeliest = sorted(self.nodes[key].children, key=lambda child: child.loss)
        codes = [self._win[1]] if self._win else [child.code for child in likeliest[:1]]
        parent: int | None = key
        while parent is not None:
            _, parent, code = self._ways[parent]
            codes.append(code)
        return [code for code in reversed(codes) if code >= 0]

    def states(self) -> np.ndarray:
        """All that it has scored, as a `Batch` holds them."""
        return np.frombuffer(b"".join(node.state for node in self.nodes.values()), STATE)

    def best_moves(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The states on the shortest plans found, their moves to go, and the moves that stay on one.

        The last is bool (states, 20), by move code.
        """
        to_go: dict[int, int] = {}
        best = []
        ways = self._ways.items() if self.is_solved else ()
        for key, (depth, *_) in sorted(ways, key=lambda item: -item[1][0]):
            left, moves = self.length - depth, np.zeros(MOVE_CODES, bool)
            for child in self.nodes[key].children:
                if (0 if child.wins else to_go.get(child.key)) == left - 1:
                    moves[child.code], to_go[key] = True, left
            if key in to_go:
                best.append(moves)
        states = np.frombuffer(b"".join(self.nodes[key].state for key in to_go), STATE)
        return states, np.fromiter(to_go.values(), int), np.array(best, bool).reshape(-1, MOVE_CODES)

    def _search(self, root: Child) -> Iterator[list[Child]]:
        yield [root]
        self._reach(root, None, 0, 0)
        patience = _HOPELESS
        while len(self.nodes) < self._budget and not (self._breadth_first and self.is_solved):
            slides, depth = [], 1
            while depth < min(self.length - 1, len(self._waiting) + 1) and len(self.nodes) < self._budget:
                if taken := self._take(depth, patience):
                    yield [child for *_, child in taken]
                    for _, line, parent, child in taken:
                        self._reach(child, parent, self._ways[parent][0] + 1, line)
                        slides.append(child.slide)
                    if self._breadth_first:
                        break
                depth += 1
            if not slides and patience == math.inf:
                return
            patience = _HOPELESS if slides else math.inf
            self._uses.update(slides)

    def _take(self, depth: int, patience: float) -> list[tuple[float, float, int, Child]]:
        """The best waiting state. Values alone cannot tell siblings apart, so then all of them."""
        heap, taken = self._waiting[depth], dict[int, tuple[float, float, int, Child]]()
        most = 1
        while heap and len(taken) < min(most, self._budget - len(self.nodes)):
            rank, line, parent, child = heap[0]
            node = self.nodes[parent]
            if child.key in self.nodes:
                heapq.heappop(heap)
            elif (now := self._rank(node, child, depth, line)) > rank:
                heapq.heapreplace(heap, (now, line, parent, child))
            elif rank - line - node.estimate >= patience or (taken and not self._goes_with(parent, taken)):
                break
            else:
                taken[child.key] = heapq.heappop(heap)
                most = _BLIND_AT_ONCE if self._breadth_first else 1 if node.has_logits else len(node.children)
        return list(taken.values())

    def _goes_with(self, parent: int, taken: dict[int, tuple[float, float, int, Child]]) -> bool:
        return self._breadth_first or parent == next(iter(taken.values()))[2]

    def _rank(self, parent: Node, child: Child, depth: int, line: float) -> float:
        """It only ever grows, so a heap can put it right late."""
        if self._breadth_first:
            return 0
        is_hopeless = self.is_solved and depth - 1 + _TRUST * parent.estimate > self.length
        return (
            parent.estimate
            + line
            + _NOVELTY * parent.has_logits * math.log1p(self._uses[child.slide])
            + 2 * _HOPELESS * is_hopeless
        )

    def _reach(self, first: Child, parent: int | None, depth: int, line: float) -> None:
        """Note a way to a scored state. If it is the shortest so far, so are the ways on from there."""
        stack = [(first, parent, depth, line)]
        while stack:
            reached, parent, depth, line = stack.pop()
            key, node = reached.key, self.nodes[reached.key]
            if key in self._ways and self._ways[key][0] <= depth:
                continue
            self._ways[key], heap = (depth, parent, reached.code), self._waiting[depth + 1]
            for child in node.children:
                onward = _FADING * line + child.loss
                if child.wins and depth + 1 < self.length:
                    self.length, self._win, self.found_after = depth + 1, (key, child.code), len(self.nodes)
                elif child.key in self.nodes:
                    stack.append((child, key, depth + 1, onward))
                elif not child.wins:
                    heapq.heappush(heap, (node.estimate + onward, onward, key, child))


@contextlib.contextmanager
def _without_full_collections() -> Iterator[None]:
    """Each would walk through all the graphs, which hold no garbage: a third of a small network's time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(*thresholds[:2], 2**30)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@_without_full_collections()
def search_within(
    scorer: search.Scorer, batch: Batch, nodes: int, max_moves: int, breadth_first: bool = False
) -> list[Graph]:
    """Search each puzzle, none of which is solved. Each call of the scorer serves all of them."""
    batch = check_batch(batch)
    roots = zip(position_keys(batch.states).tolist(), _as_bytes(batch.states), strict=True)
    graphs = going = [Graph(key, state, nodes, max_moves, breadth_first) for key, state in roots]
    while wanted := [(graph, child) for graph in going for child in next(graph.wanted, ())]:
        states = np.frombuffer(b"".join(child.state for _, child in wanted), STATE)
        for (graph, child), node in zip(wanted, _scored(scorer, Batch(batch.grids, states)), strict=True):
            graph.nodes[child.key] = node
        going = list(dict.fromkeys(graph for graph, _ in wanted))
    return graphs


def _scored(scorer: search.Scorer, batch: Batch) -> Iterator[Node]:
    logits, moves_to_go, has_logits = search.ask(scorer, batch := check_batch(batch))
    scores, estimates = search.made_finite(batch, logits, moves_to_go)
    after, parents, codes = children(batch)
    losses = (np.logaddexp.reduce(scores, axis=1)[parents] - scores[parents, codes]) * has_logits[parents]
    slides = MAX_CELLS * codes.astype(int) + after.states["cells"][np.arange(after.size), codes // 4]
    keys, *rest = (
        each.tolist() for each in (position_keys(after.states), codes, losses, slides, solved(after.states))
    )
    every = list(map(Child._make, zip(keys, _as_bytes(after.states), *rest, strict=True)))
    ends = np.searchsorted(parents, np.arange(batch.size + 1)).tolist()
    families = (every[first:end] for first, end in itertools.pairwise(ends))
    return map(Node, _as_bytes(batch.states), estimates.tolist(), families, has_logits.tolist())


def _as_bytes(states: np.ndarray) -> list[bytes]:
    return states.view(f"V{STATE.itemsize}").tolist()
