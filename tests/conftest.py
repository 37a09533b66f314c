import os

# Test workers share the cores, and torch's threads spin while they wait for one.
os.environ.setdefault("OMP_NUM_THREADS", "1")
