"""What a benchmark ran on."""

import platform
import re
from pathlib import Path

_VECTOR_FLAGS = {"avx512bw": "AVX-512", "avx2": "AVX2"}


def cpu_name() -> str:
    """The model, and its widest vectors: a cloud's model names hide CPUs that differ threefold."""
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    found = re.search(r"^model name\s*: (.+)", text, re.MULTILINE)
    model = found[1] if found else platform.processor() or platform.machine()
    return next((f"{model} ({name})" for flag, name in _VECTOR_FLAGS.items() if flag in text.split()), model)
