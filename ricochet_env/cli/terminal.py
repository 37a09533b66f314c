"""Keeping users' text from acting on the terminal."""


def printable(text: str, keep: str = "\n") -> str:
    """The text with its control characters, but those in `keep`, spelled out as escapes."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char in keep else ascii(char)[1:-1] for char in text)
