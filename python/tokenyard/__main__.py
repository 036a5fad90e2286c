"""`python -m tokenyard` becomes the command that was installed with this package."""

import os
import signal
import sys
from importlib import metadata
from pathlib import Path


def find_command() -> Path | None:
    places = [Path(file.locate()) for file in metadata.files("tokenyard") or ()]
    places.insert(0, Path(__file__).parents[1] / "bin" / "tokenyard")  # After pip's --target.
    return next((path for path in places if path.name == "tokenyard" and path.is_file()), None)


def main() -> None:
    command = find_command()
    if command is None:
        sys.exit("error: the tokenyard command is missing\nhint: install the package again")
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(command, ["tokenyard", *sys.argv[1:]])


if __name__ == "__main__":
    main()
