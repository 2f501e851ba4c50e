"""Runs every comparison and prints its table. Start it with `bench/run`."""

import argparse
import os
from pathlib import Path

import batches
import encoders
import probes
import statecharts
from accuracy import print_accuracy
from table import print_table


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run")
    parser.add_argument("--work", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--afsmc", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct", help="a SmolLM2")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=9, help="timed probes of each shape")
    tables = ["speed", "encoders", "accuracy", "machines"]
    parser.add_argument("--only", choices=tables, help="one table")
    own = sorted((Path(__file__).parent / "tasks").iterdir())
    parser.add_argument("--tasks", type=Path, nargs="+", default=own, help="folders of probe tasks")
    args = parser.parse_args()
    kernels = os.environ.get("AFSMC_SIMD") or "the widest"
    print(f"{args.model}, {args.threads} threads, {kernels} instructions. Median (range).\n")
    if args.only in (None, "speed"):
        bench = probes.Bench(args.afsmc, args.model, args.threads, args.work, args.rounds)
        print_table(bench.rows())
        print()
        print_table(batches.rows(args.afsmc, bench.ours("run")[2:]))
        print(f"\n{bench.gpu_report()}")
        print()
    if args.only in (None, "encoders"):
        passes = ["cargo", "bench", "--quiet", "--bench", "encoder", "--"]
        for task in args.tasks:
            print_table(encoders.rows(args.afsmc, passes, args.threads, task))
            print()
    if args.only in (None, "accuracy"):
        print_accuracy(args.afsmc, args.model, args.threads, args.tasks)
        print()
    if args.only in (None, "machines"):
        print_table(statecharts.rows(args.afsmc, args.work))


if __name__ == "__main__":
    main()
