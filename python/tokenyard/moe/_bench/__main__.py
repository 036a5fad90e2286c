import argparse
import json
import sys

import transformers

from tokenyard._errors import Error
from tokenyard.moe._bench import layer, sweep


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("part", choices=["layer", "ranks"])
    parser.add_argument("--model", required=True)
    parser.add_argument("--ggml")
    parser.add_argument("--seconds", type=float)
    for name in "ranks", "seed":
        parser.add_argument(f"--{name}", type=int)
    for name, kind in ("tokens", int), ("input-len", int), ("sigma", float):
        parser.add_argument(f"--{name}", type=kind, action="append")
    options = parser.parse_args()
    transformers.logging.disable_progress_bar()
    try:
        print(json.dumps((layer if options.part == "layer" else sweep).measure(options)))
    except Error as error:
        sys.exit(f"error: {error}")
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        sys.exit(f"error: {cause}\nhint: --model takes the id or the folder of an MoE model")
    return 0


if __name__ == "__main__":
    sys.exit(main())
