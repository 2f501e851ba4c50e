import asyncio
import inspect
import json
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
DESK = ROOT / "examples/support-desk"
TILL = HERE / "till.afsm"
AFSMC = [sys.executable, "-m", "afsmc"]
# No test is timed. This only ends one that would hang.
PATIENCE = 180


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def process(*words, **options):
    with subprocess.Popen(list(map(str, words)), text=True, **options) as child:
        try:
            yield child
        finally:
            child.kill()


def wait_for(condition):
    end = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < end
        time.sleep(0.1)
    return result


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while True:
            result = condition()
            if await result if inspect.isawaitable(result) else result:
                return
            await asyncio.sleep(0.02)


async def reaches(runs, key, **wanted):
    """Waits until a run has these fields."""

    async def is_there():
        run = await runs.get(key)
        return all(run[name] == value for name, value in wanted.items())

    await until(is_there)


def request(url, body=None, **headers):
    """The status and the JSON of a reply."""
    data = None if body is None else json.dumps(body).encode()
    asked = urllib.request.Request(url, data, {"Content-Type": "application/json", **headers})
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(asked) as reply:
            return reply.status, json.load(reply)
    except urllib.error.HTTPError as reply:
        return reply.code, json.load(reply)
