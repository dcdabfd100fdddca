"""Time a command as a user would run it: a fresh process, from start to exit."""

import json
import subprocess
import sys

LEANPLEX = [sys.executable, "-m", "leanplex"]
# A child's peak memory starts from its parent's, so a small process stands between.
STOPWATCH = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.call(sys.argv[1:], stdout=sys.stderr)
seconds, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps({"seconds": seconds, "CPU": sum(used[:2]), "GB": used.ru_maxrss * 1024 / 1e9}))
sys.exit(code)
"""


def timed(*command, cwd=None):
    """Wall seconds, CPU seconds and peak resident memory."""
    words = [sys.executable, "-c", STOPWATCH, *map(str, command)]
    done = subprocess.run(words, cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(words[3:])}\n{done.stderr}")
    return json.loads(done.stdout)
