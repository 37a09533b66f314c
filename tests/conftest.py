import os
import signal

# Test workers share the cores, and torch's threads spin while they wait for one.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# A background job ignores Ctrl-C, and the programs that tests start and interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
