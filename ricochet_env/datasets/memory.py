"""How much memory this process may take."""

from pathlib import Path

import psutil

_CGROUPS = Path("/sys/fs/cgroup")


def free_memory() -> int:
    """Bytes that the machine has left, or the limit of a container or a cluster's job if that is less."""
    limits = [psutil.virtual_memory().available]
    own = Path("/proc/self/cgroup")
    for line in own.read_text().splitlines() if own.exists() else ():
        group = Path(line.split(":", 2)[2].lstrip("/"))
        for folder in (group, *group.parents):
            # Each version of control groups has a file of its own.
            for file in (
                _CGROUPS / folder / "memory.max",
                _CGROUPS / "memory" / folder / "memory.limit_in_bytes",
            ):
                if file.exists() and (limit := file.read_text().strip()).isdecimal():
                    limits.append(int(limit))
    return min(limits)
