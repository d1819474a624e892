"""`drffn bench`."""

import argparse
import itertools
import json
from pathlib import Path

from drffn_arch.bench import timing
from drffn_arch.errors import UserError
from drffn_arch.files import write_atomically


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="drffn bench", description="Time the product and its baselines in turn, on the device at hand."
    )
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(timing.SUITES)} (default: all)")
    parser.add_argument(
        "--recipe",
        nargs=2,
        type=Path,
        metavar=("TRAIN", "TEST"),
        help="in place of all suites, race the fast recipe against a tuned peer on these two folders of pictures",
    )
    parser.add_argument("--quick", action="store_true", help="leave out the large cases, which take minutes on a CPU")
    parser.add_argument("-o", "--output", type=Path, default=Path("bench.json"), help="default: %(default)s")
    parser.add_argument("--overwrite", action="store_true", help="replace the output if it exists")
    args = parser.parse_args(argv)
    if unknown := set(args.suites) - set(timing.SUITES):
        parser.error(f"there is no suite {unknown.pop()}: choose from {', '.join(timing.SUITES)}")
    if args.output.exists() and not args.overwrite:
        raise UserError(f"{args.output} exists: choose another -o, or add --overwrite")

    args.output.parent.mkdir(parents=True, exist_ok=True)
    done = []
    runs = [timing.measure("recipe", args.quick, *args.recipe)] if args.recipe else []
    runs += [timing.measure(suite, args.quick) for suite in args.suites or (() if args.recipe else timing.SUITES)]
    for result in itertools.chain(*runs):
        others = "".join(f"; {name} {result.values[name]:.4g} ({ratio:.2f}x)" for name, ratio in result.ratios.items())
        print(f"{result.case}: {result.values[timing.PRODUCT]:.4g} {result.unit}{others}", flush=True)
        done.append(result)
        write_atomically(args.output, json.dumps(timing.as_json(done), indent=2).encode())
    print(f"Wrote {args.output}")
