"""`python supervisor.py DIRECTORY COMMAND…` runs a job, controlled through files in DIRECTORY.

Any server can thus observe and stop the job, including one that starts later. This script imports
nothing from the package, which would load torch.
"""

import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

LOCK_FILE = "lock"  # locked while the job runs
EXIT_CODE_FILE = "exit_code"
TERMINATE_FILE, KILL_FILE = "terminate", "kill"  # creating one sends that signal
POLL_SECONDS = 0.1
NICENESS = 5


def lower_priority() -> None:
    """Lower the scheduling priority of this process and its children below the browser's."""
    if sys.platform != "win32":
        os.nice(NICENESS)


def supervise_command(directory: Path, command: Sequence[str]) -> None:
    """Run `command` to its end, and record its exit code."""
    lower_priority()
    with FileLock(directory / LOCK_FILE), subprocess.Popen(command) as process:
        senders = {TERMINATE_FILE: process.terminate, KILL_FILE: process.kill}
        while process.returncode is None:
            for name in [name for name in senders if (directory / name).exists()]:
                senders.pop(name)()
            with suppress(subprocess.TimeoutExpired):
                process.wait(POLL_SECONDS)
        (directory / EXIT_CODE_FILE).write_text(str(process.returncode))


if __name__ == "__main__":
    supervise_command(Path(sys.argv[1]), sys.argv[2:])
