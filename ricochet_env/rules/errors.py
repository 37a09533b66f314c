"""The errors that a user's input can cause."""

import reprlib


class RicochetError(ValueError):
    """Something a user gave us is wrong. The message names the cause."""


class PuzzleError(RicochetError):
    """A board, a puzzle or a move is malformed."""


class IllegalMoveError(RicochetError):
    """A well-formed move that the rules forbid in this position."""


def brief(value: object) -> str:
    """A value as quoted in a message: short, however large the input."""
    try:
        return reprlib.repr(value)
    except ValueError:  # Python refuses to print integers of thousands of digits.
        return "a huge number"
