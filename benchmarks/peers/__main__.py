"""`make bench`: the scoreboard, then turns and search beside the peers."""

import subprocess
import sys

for name in ("scoreboard", "turns", "search"):
    subprocess.run([sys.executable, "-m", f"benchmarks.peers.{name}"], check=True)
