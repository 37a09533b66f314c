"""A second statement of the rules, on plain JSON. It shares no code with the package."""

from collections import Counter, deque

COLORS = ["red", "green", "blue", "yellow", "silver"]
STEP = {"N": (-1, 0), "E": (0, 1), "S": (1, 0), "W": (0, -1)}
MIRROR = {"/": dict(zip("ENWS", "NESW", strict=True)), "\\": dict(zip("ESWN", "SENW", strict=True))}


def ahead(cell, direction):
    return cell[0] + STEP[direction][0], cell[1] + STEP[direction][1]


class Game:
    """A state is a tuple of (cell, axes used), one for each robot."""

    def __init__(self, data):
        board, rules = data["board"], data.get("rules", {})
        self.cells = {(row, col) for row in range(board["rows"]) for col in range(board["cols"])}
        self.walls = set()
        for wall in board.get("walls", []):
            cell = wall["row"], wall["col"]
            for side in wall["sides"]:
                self.walls |= {(cell, ahead(cell, side)), (ahead(cell, side), cell)}
        self.barriers = {(b["row"], b["col"]): b for b in board.get("barriers", [])}
        self.stop = rules.get("barriers") == "stop"
        self.must_turn = rules.get("must_turn", False)
        self.names = [name for name in COLORS if name in data.get("robots", {})]
        self.start = tuple((tuple(data["robots"][name]), frozenset()) for name in self.names)
        self.goal = data.get("goal")

    def is_open(self, cell, direction):
        return ahead(cell, direction) in self.cells and (cell, ahead(cell, direction)) not in self.walls

    def landing(self, state, index, direction):
        start = cell = state[index][0]
        others = {at for at, _ in state} - {start}
        seen = set()
        while self.is_open(cell, direction) and ahead(cell, direction) not in others:
            if (cell, direction) in seen:
                return None
            seen.add((cell, direction))
            barrier = self.barriers.get(ahead(cell, direction))
            foreign = barrier and barrier["color"] != self.names[index]
            if foreign and self.stop:
                break
            cell = ahead(cell, direction)
            if foreign:
                direction = MIRROR[barrier["slant"]][direction]
        return None if cell == start or cell in self.barriers else cell

    def successors(self, state):
        for index, name in enumerate(self.names):
            for direction in "NESW":
                cell = self.landing(state, index, direction)
                if cell is not None:
                    axes = state[index][1]
                    if self.must_turn and self.goal["robot"] in (name, "any"):
                        axes = axes | {direction in "NS"}
                    yield f"{name}:{direction}", cell, (*state[:index], (cell, axes), *state[index + 1 :])

    def is_won(self, state):
        return any(
            list(cell) == self.goal["cell"]
            and self.goal["robot"] in (name, "any")
            and (len(axes) == 2 or not self.must_turn)
            for name, (cell, axes) in zip(self.names, state, strict=True)
        )

    def shortest(self, state=None):
        """The optimal length by breadth-first search, or None."""
        start = state or self.start
        depth, queue = {start: 0}, deque([start])
        while queue:
            state = queue.popleft()
            if self.is_won(state):
                return depth[state]
            for _, _, child in self.successors(state):
                if child not in depth:
                    depth[child] = depth[state] + 1
                    queue.append(child)
        return None

    def count_plans(self):
        """The number of shortest move sequences."""
        ways, seen = {self.start: 1}, {self.start}
        while ways and not any(map(self.is_won, ways)):
            earlier, ways = ways, Counter()
            for state, count in earlier.items():
                for _, _, child in self.successors(state):
                    if child not in seen:
                        ways[child] += count
            seen |= set(ways)
        return sum(count for state, count in ways.items() if self.is_won(state))


def random_puzzle(random, max_positions=3000):
    """A puzzle's JSON under random rules, small enough to search exhaustively."""
    while True:
        count = random.randint(1, 5)
        side = min(12, int(max_positions ** (0.5 / count)) + 2)
        rows, cols = random.randint(2, side), random.randint(2, side)
        if (rows * cols) ** count > max_positions * max(1, (count - 2) ** 3):
            continue
        cells = [(row, col) for row in range(rows) for col in range(cols)]
        density, clutter = random.uniform(0, 0.35), random.choice([0, 0.08, 0.25])
        walls = [
            {"row": row, "col": col, "sides": "".join(random.sample("NESW", random.randint(1, 2)))}
            for row, col in cells
            if random.random() < density
        ]
        barriers = [
            {"row": row, "col": col, "slant": random.choice("/\\"), "color": random.choice(COLORS[:4])}
            for row, col in cells
            if random.random() < clutter
        ]
        board = {"rows": rows, "cols": cols, "walls": walls, "barriers": barriers}
        blocked = {(barrier["row"], barrier["col"]) for barrier in barriers}
        free = [cell for cell in cells if cell not in blocked]  # Some of these are walled in.
        if len(free) < count:
            continue
        names = random.sample(COLORS, count)
        goal_cell = random.choice(cells if random.random() < 0.05 else free)
        return {
            "board": board,
            "robots": {
                name: list(cell) for name, cell in zip(names, random.sample(free, count), strict=True)
            },
            "goal": {
                "robot": "any" if random.random() < 0.3 else random.choice(names),
                "cell": list(goal_cell),
            },
            "rules": {
                "barriers": random.choice(["deflect", "deflect", "stop"]),
                "must_turn": random.random() < 0.4,
            },
        }
