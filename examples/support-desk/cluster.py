"""The same desk on Temporal.

temporal server start-dev
python cluster.py work
python cluster.py send c42 "Where is my order?"
"""

import argparse
import asyncio
import os

from afsmc.temporal import Runs, Worker
from temporalio.client import Client

import shop


async def main() -> None:
    parser = argparse.ArgumentParser(description="The support desk on Temporal")
    parser.add_argument("command", choices=["work", "send", "approve", "reject", "show"])
    parser.add_argument("customer", nargs="?", default="c42")
    parser.add_argument("body", nargs="?", default="Where is my order?")
    args = parser.parse_args()

    client = await Client.connect(os.environ.get("TEMPORAL_ADDRESS", "localhost:7233"))
    runs = Runs(client, shop.machine)
    if args.command == "work":
        await Worker(client, shop.machine, ops=shop.ops, model=shop.model).run()
    elif args.command == "send":
        await runs.send(args.customer, "message", body=args.body)
    elif args.command != "show":
        await runs.send(args.customer, args.command)
    run = await runs.get(args.customer)
    print(run["states"], run["values"])


if __name__ == "__main__":
    asyncio.run(main())
