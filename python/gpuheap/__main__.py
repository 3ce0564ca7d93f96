"""`gpuheap` and `python -m gpuheap`: this process becomes the command that the wheel holds."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

COMMAND = Path(__file__).parent / "native" / "bin" / "gpuheap"


def _environment_at_start() -> dict[bytes, bytes]:
    """Python may have added LC_CTYPE since, which would change the program that is run."""
    entries = Path("/proc/self/environ").read_bytes().split(b"\0")
    pairs = (entry.partition(b"=") for entry in entries)
    return {name: value for name, equals, value in pairs if name and equals}


def main() -> NoReturn:
    # Python ignores these two, and an ignored signal would stay so in the program.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(COMMAND, ["gpuheap", *sys.argv[1:]], _environment_at_start())
    except OSError as error:
        sys.exit(f"gpuheap: cannot run {error.filename}: {error.strerror}")


if __name__ == "__main__":
    main()
