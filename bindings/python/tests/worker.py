"""A worker for the test in which one is killed. Its calls never end if it is the victim."""

import asyncio
import sys
from datetime import timedelta

from support import TILL
from temporalio.client import Client

import afsmc
from afsmc.temporal import Worker

address, queue, role, log = sys.argv[1:]


def note(*words):
    with open(log, "a") as file:
        file.write(" ".join(map(str, words)) + "\n")


async def charge(cents):
    op = afsmc.current_op()
    note(role, op.key, op.id, op.attempt)
    if role == "victim":
        await asyncio.Event().wait()
    return "R"


async def main():
    client, machine = await Client.connect(address), afsmc.Machine.open(TILL)
    options = dict(task_queue=queue, heartbeat_timeout=timedelta(seconds=4), model="none")
    async with Worker(client, machine, ops={"charge": charge}, **options):
        print("ready", flush=True)
        await asyncio.Event().wait()


asyncio.run(main())
