"""What one input may cost. docs/formats.md states these."""

MAX_TEXT = 2 * 2**20
"""Characters in one JSON puzzle, in a whole PDDL or ASP file, or between two puzzles."""
MAX_DEPTH = 64
"""Nested brackets in JSON and PDDL."""
MAX_FACTS = 50_000
"""ASP facts about the puzzle, with ranges and pools written out; also walls in the course format."""
MAX_UNPACKED = 64 * 2**10
"""Bytes in a decompressed dump. The largest board needs 10,279."""
MAX_PROSE_LINES = 10_000
"""Lines of other text around dumps."""

TOO_LONG = f"is longer than the limit of {MAX_TEXT >> 20} MiB"
TOO_DEEP = f"brackets are nested deeper than the limit of {MAX_DEPTH}"
