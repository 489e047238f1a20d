"""Runs the holdfast program."""

import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


class Failure(Exception):
    """Something that one line explains to the user."""


def run_script(main: Callable[[], None]) -> None:
    try:
        main()
    except (Failure, OSError) as failure:
        sys.exit(f"{Path(sys.argv[0]).name}: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)


@dataclass(frozen=True)
class Holdfast:
    path: Path
    timeout: float

    def run(self, words: Sequence[object], options: Mapping[str, object]) -> str:
        """Returns the standard output. Options are named with underscores; those that are None are left out."""
        command = [str(self.path), *map(str, words)]
        for name, value in options.items():
            if value is not None:
                command += [f"--{name.replace('_', '-')}", str(value)]
        try:
            done = subprocess.run(command, capture_output=True, text=True, timeout=self.timeout)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Failure(f"cannot run holdfast: {error}") from error
        if done.returncode:
            reason = done.stderr.strip().rpartition("\n")[2]
            raise Failure(f"holdfast {words[0]} exited with status {done.returncode}: {reason}")
        return done.stdout
