"""How many threads to use."""

import os


def thread_count() -> int:
    """OMP_NUM_THREADS, which NumPy and PyArrow also follow, else one thread a core."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return int(asked) if asked.isdigit() and int(asked) else os.cpu_count() or 1
