"""DriftingDroids' dumps: `!DriftingDroids_game!CRC!BASE64!`."""

import base64
import binascii
import io
import re
import struct
import zlib
from typing import Any

from ricochet_env.formats.droids_id import board_of, face_numbers, numbered_puzzle, robot_cells, target_colors
from ricochet_env.formats.errors import FormatError
from ricochet_env.formats.limits import MAX_UNPACKED
from ricochet_env.rules import DIRECTIONS, FACES, ROBOTS, Board, Puzzle, Target, Wall
from ricochet_env.rules.board import COLORS, SYMBOLS

MARKER = "!DriftingDroids_game!"

_BODY = re.compile(r"([0-9A-Fa-f]{1,8})!([A-Za-z0-9+/]*+)=*+!")
_GOAL = "iBB"
_ANY_ROBOT = 255


def read_dump(body: str) -> Puzzle:
    """The puzzle of what follows the marker, without white space."""
    data = io.BytesIO(_unpack(body))

    def take(layout: str) -> tuple[Any, ...]:
        size = struct.calcsize(">" + layout)
        if len(field := data.read(size)) < size:
            raise FormatError("the dump's data ends too soon")
        return struct.unpack(">" + layout, field)

    version, cols, rows, count = take("BiiB")
    if version != 0:
        raise FormatError(f"the dump has version {version}, and only version 0 is known")
    size = len(Board.build(rows, cols).grid)
    cells, numbers = take(f"{count}i"), take("4B")
    walls = [
        Wall(cell // cols, cell % cols, side)
        for side in DIRECTIONS
        for cell, on in enumerate(take(f"{size}B"))
        if on
    ]
    targets = {}
    for _ in range(take("I")[0]):
        cell, robot, shape = take(_GOAL)
        if shape >= len(SYMBOLS) or len(ROBOTS) <= robot < _ANY_ROBOT:
            raise FormatError(f"a target has the unknown robot {robot} or shape {shape}")
        if robot != ROBOTS.index("silver"):  # Silver can have the goal, but has no target to draw.
            targets[cell] = Target(
                cell // cols, cell % cols, "any" if robot == _ANY_ROBOT else COLORS[robot], SYMBOLS[shape]
            )
    goal, robot, _shape, _freestyle = take(_GOAL + "B")
    if data.read(1):
        raise FormatError("the dump has data after its end")
    if goal == -1:
        raise FormatError("the dump has no active goal")
    board = Board.build(rows, cols, walls, targets=targets.values())
    if max(numbers) < len(FACES) and board_of(numbers) == board:
        board = board_of(numbers)  # The same board, but it knows its faces.
    return numbered_puzzle(board, cells, None if robot == _ANY_ROBOT else robot, goal)


def _unpack(body: str) -> bytes:
    found = _BODY.fullmatch(body)
    if not found:
        raise FormatError(f"the dump is damaged: expected {MARKER}CRC!BASE64!")
    text = found[2] + "=" * (-len(found[2]) % 4)
    if zlib.crc32(text.encode()) != int(found[1], 16):
        raise FormatError("the dump is damaged: its checksum does not match")
    try:
        packed = base64.b64decode(text)
        size = int.from_bytes(packed[:4])
        if size > MAX_UNPACKED:
            raise FormatError(f"the dump unpacks to {size} bytes, past the limit of {MAX_UNPACKED}")
        inflater = zlib.decompressobj()
        data = inflater.decompress(packed[4:], size + 1)
    except (zlib.error, binascii.Error) as error:
        raise FormatError(f"the dump is damaged: {error}") from None
    if len(data) != size or not inflater.eof:
        raise FormatError(f"the dump is damaged: it does not unpack to the {size} bytes that it announces")
    return data


def write_dump(puzzle: Puzzle) -> str:
    cells, board, goal = robot_cells(puzzle), puzzle.board, puzzle.goal
    targets = {(target.row, target.col): target for target in board.targets}
    if target_colors(board).get(goal.cell) != goal.robot:  # That program takes only a target as its goal.
        targets[goal.cell] = Target(*goal.cell, goal.robot, "vortex" if goal.robot == "any" else "circle")
    numbers = face_numbers(board)
    standard = numbers is not None and set(targets.values()) == set(board_of(numbers).targets)

    def pack(target: Target) -> bytes:
        robot = _ANY_ROBOT if target.color == "any" else ROBOTS.index(target.color)
        return struct.pack(">" + _GOAL, board.index(target[:2]), robot, SYMBOLS.index(target.symbol))

    data = b"".join(
        [
            struct.pack(f">BiiB{len(cells)}i", 0, board.cols, board.rows, len(cells), *cells),
            bytes(numbers or 4),
            bytes(content >> direction & 1 for direction in range(4) for content in board.grid),
            struct.pack(">i", len(targets)),
            *map(pack, targets.values()),
            pack(targets[goal.cell]),
            bytes([not standard]),
        ]
    )
    text = base64.b64encode(len(data).to_bytes(4) + zlib.compress(data, 9))
    return f"{MARKER}{zlib.crc32(text):08X}!{text.decode()}!\n"
