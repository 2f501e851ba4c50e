"""Runs every comparison and prints one table. Start it with `bench/run`."""

import argparse
import os
from pathlib import Path

import probes
from table import print_table


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run")
    parser.add_argument("--work", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--afsmc", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct", help="a SmolLM2")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=9, help="timed probes of each shape")
    args = parser.parse_args()
    kernels = os.environ.get("AFSMC_SIMD") or "the widest"
    print(f"{args.model}, {args.threads} threads, {kernels} instructions. Median (range).\n")
    print_table(probes.rows(args.afsmc, args.model, args.threads, args.work, args.rounds))


if __name__ == "__main__":
    main()
