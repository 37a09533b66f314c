"""`python -m ricochet_env` is the `ricochet` command."""

import sys

from ricochet_env.cli import main

if __name__ == "__main__":
    sys.exit(main())
