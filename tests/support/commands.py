"""How tests start the command line."""

import sys

COMMAND = [sys.executable, "-m", "turnkeeper"]
