import os
import signal

import pytest

# Test workers share the cores, and torch's threads spin while they wait for one.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# They share a GPU too, and JAX would give the first of them most of its memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

# A background job ignores Ctrl-C, and the programs that tests start and interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def device():
    """A GPU if there is one."""
    from ricochet_agents.network.hardware import pick_device

    return pick_device("auto")
