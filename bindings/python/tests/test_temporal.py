import asyncio
import json
import random
import re
import subprocess
import sys
import uuid
from contextlib import asynccontextmanager
from datetime import timedelta

import pytest
from support import AFSMC, HERE, TILL, process, reaches, request, until
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode
from temporalio.worker import Replayer

import afsmc
from afsmc.temporal import Runs, Worker
from afsmc.temporal._workflow import RunWorkflow

till = afsmc.Machine.open(TILL)


@asynccontextmanager
async def working(address, machine=till, queue=None, model="none", **options):
    client, queue = await Client.connect(address), queue or uuid.uuid4().hex
    options = dict(task_queue=queue, model=model, heartbeat_timeout=timedelta(seconds=4), **options)
    async with Worker(client, machine, **options):
        yield Runs(client, machine, task_queue=queue)


async def history_of(runs, key):
    return await runs._handle(key).fetch_history()


async def has_continued(runs, key):
    first = (await history_of(runs, key)).events[0]
    return bool(first.workflow_execution_started_event_attributes.continued_execution_run_id)


async def test_ops_probes_and_timers_and_their_replay(temporal):
    tries, shown = [], []

    async def charge(cents):
        tries.append(afsmc.current_op().attempt)
        return "R1" if len(tries) > 1 else 1 / 0

    def show(line):
        shown.append(line)
        if line == "second":
            raise OSError("no paper")

    async def model(question):
        return "cross", 0.9

    async with working(temporal, ops=dict(charge=charge, show=show), model=model) as runs:
        records = await runs.send("a/é", "say", line="Grr")
        assert [record["states"] for record in records] == [["open"], ["listening"], ["open"]]
        await runs.send("a/é", "buy", cents=5)
        values = {"paid": 5, "mood": "cross", "last": "`show` failed: OSError: no paper"}
        await reaches(runs, "a/é", values=values, ops=[])
        assert (tries, shown) == ([1, 2], ["first R1", "second"])
        await runs.send("a/é", "nap", span="50ms")
        await reaches(runs, "a/é", values={**values, "last": "woke"})
        await runs.send("a/é", "close")
        assert (await runs.send("a/é", "leave"))[0]["outcome"] == "refused"
        await Replayer(workflows=[RunWorkflow]).replay_workflow(await history_of(runs, "a/é"))


async def test_a_cancelled_call_cancels_its_task(temporal):
    started, cancelled = asyncio.Event(), asyncio.Event()

    async def charge(cents):
        started.set()
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    async with working(temporal, ops=dict(charge=charge)) as runs:
        await runs.send("a", "buy", cents=5)
        await started.wait()
        assert (await runs.send("a", "leave"))[0]["cancelled"] == ["1.0"]
        await cancelled.wait()
        assert (await runs.get("a"))["calls"] == []


async def test_a_flood_is_applied_once_across_histories(temporal):
    shown = []
    ops = dict(charge=lambda cents: "R", show=lambda line: shown.append(afsmc.current_op().id))
    async with working(temporal, ops=ops, max_history=20) as runs:

        async def buy(number):
            while True:
                try:
                    return await runs.send("a", "buy", cents=1, idempotency_key=f"m{number}")
                except afsmc.Busy:
                    await asyncio.sleep(0.2)

        await asyncio.gather(*map(buy, range(15)))
        await reaches(runs, "a", values={"paid": 15, "mood": "calm", "last": ""}, ops=[])
        await until(lambda: has_continued(runs, "a"))
        step = (await runs.get("a"))["step"]
        await asyncio.gather(*map(buy, range(15)))
        assert (await runs.get("a"))["step"] == step
        assert len(set(shown)) == 30
        with pytest.raises(afsmc.InvalidInput, match="another input"):
            await runs.send("a", "buy", cents=2, idempotency_key="m0")
        await runs.erase("a")
        with pytest.raises(afsmc.UnknownKey):
            await runs.get("a")


async def test_an_edited_machine_takes_over_the_runs_that_fit(temporal):
    queue = uuid.uuid4().hex
    async with working(temporal, queue=queue) as runs:
        await runs.send("fits", "leave")
        await runs.send("misfit", "nap", span="1d")
    edited = afsmc.Machine.compile(
        TILL.read_text()
        .replace("napping", "dozing")
        .replace("spill", "ping")
        .replace("9_223_372_036_854_775_807", "6")
    )
    async with working(temporal, edited, queue) as runs:
        assert (await runs.send("fits", "leave"))[0]["step"] == 2
        for key in ["fits", "misfit"]:
            await runs.migrate(key)
            await until(lambda key=key: has_continued(runs, key))
        assert (await runs.send("fits", "ping"))[0]["values"]["paid"] == 7
        assert (await runs.get("misfit"))["states"] == ["napping"]


async def test_mistakes_are_named(temporal):
    async with working(temporal) as runs:
        with pytest.raises(afsmc.InvalidInput, match="unknown event"):
            await runs.send("a", "levae")
        with pytest.raises(afsmc.InvalidInput, match="wait"):
            await runs.feed("a", {"wait": "1d"})
        with pytest.raises(afsmc.InvalidInput, match="256 KiB"):
            await runs.send("a", "say", line="x" * 300_000)
        for look in [runs.get, runs.erase, runs.migrate]:
            with pytest.raises(afsmc.UnknownKey):
                await look("a")
        with pytest.raises(afsmc.Error, match="use std"):
            Worker(runs._client, afsmc.Machine.compile("machine m\nuse std\nstate s"))


async def test_a_dropped_update_is_sent_again_and_applied_once(temporal, monkeypatch):
    async with working(temporal) as runs:
        update, tries = runs._update, []

        async def dropped_twice(*args, **options):
            tries.append(await update(*args, **options))
            if len(tries) < 3:
                raise RPCError("not ready", RPCStatusCode.FAILED_PRECONDITION, b"")
            return tries[-1]

        monkeypatch.setattr(runs, "_update", dropped_twice)
        records = await runs.send("a", "leave")
        assert len(tries) == 3
        assert [record["step"] for record in records] == [0, 1]
        assert (await runs.get("a"))["step"] == 1


async def test_one_of_two_workers_is_killed_in_the_middle_of_a_call(temporal, tmp_path):
    queue, log, keys = uuid.uuid4().hex, tmp_path / "calls", [f"k{n}" for n in range(12)]
    runs = Runs(await Client.connect(temporal), till, task_queue=queue)
    log.touch()

    def worker(role):
        words = [sys.executable, HERE / "worker.py", temporal, queue, role, log]
        return process(*words, stdout=subprocess.PIPE)

    def calls(role):
        lines = [line.split() for line in log.read_text().splitlines()]
        return {tuple(words[1:]) for words in lines if words[0] == role}

    def buy(keys, cents):
        return asyncio.gather(*(runs.send(key, "buy", cents=cents) for key in keys))

    with worker("victim") as victim:
        await buy(keys[:6], 1)
        await until(lambda: len(calls("victim")) == 6)
        with worker("survivor") as survivor:
            assert survivor.stdout.readline() == "ready\n"
            await buy(keys[6:], 1)
            more = buy(keys, 10)
            await asyncio.sleep(0.05)
            victim.kill()
            await more
            for key in keys:
                values = {"paid": 11, "mood": "calm", "last": ""}
                await reaches(runs, key, states=["open"], values=values, calls=[], ops=[])
    # Each lost try was begun again under its own id, and cost the machine no retry.
    assert calls("victim") <= calls("survivor")
    assert len(calls("survivor")) == 24
    assert {attempt for _, _, attempt in calls("survivor")} == {"1"}


def random_inputs(seed, keys, count):
    draw = random.Random(seed)
    lines = [
        lambda: {"event": "buy", "cents": draw.randint(1, 130)},
        lambda: {"event": "buy", "cents": 0},
        lambda: {"event": "say", "line": draw.choice(["Hi", 'é "{x}"\n', "🙂"])},
        lambda: {"event": draw.choice(["leave", "spill", "unknown"])},
        lambda: {"reply": "charge", "value": "R"},
        lambda: {"reply": "charge", "value": "R"},
        lambda: {"answer": "tone", "choice": "cross", "confidence": draw.choice([0.2, 0.9])},
        lambda: {"answer": "tone", "error": "down"},
    ]
    inputs = [(key, {"event": "leave"}) for key in keys]
    inputs += [(draw.choice(keys), draw.choice(lines)()) for _ in range(count)]
    return inputs + [(key, {"event": event}) for event in ["close", "leave"] for key in keys]


async def test_every_interface_gives_the_same_records(temporal, tmp_path):
    keys = ["a", "b", "c", "d"]
    inputs = random_inputs(7, keys, 160)

    def gist(records):
        names = ["step", "outcome", "states", "values", "transitions", "ops"]
        text = json.dumps([{name: record[name] for name in names} for record in records])
        # An error names its line, and in a stream those count over all keys.
        return json.loads(re.sub(r"line \d+: ", "", text))

    async def through(feed):
        async def one(key):
            records = []
            for line in [line for own, line in inputs if own == key]:
                try:
                    records += await feed(key, line)
                except (afsmc.InvalidInput, afsmc.Fault) as failure:
                    records += failure.records
            return gist(records)

        return await asyncio.gather(*map(one, keys))

    text = "".join(json.dumps({"who": key, **line}) + "\n" for key, line in inputs)
    words = [*AFSMC, "run", TILL, "--key", "who", "--model", "none", "--format", "json"]
    output = subprocess.run(words, input=text, capture_output=True, text=True).stdout
    records = [json.loads(line) for line in output.splitlines()]
    expected = [gist(record for record in records if record["key"] == key) for key in keys]
    assert len({record["outcome"] for record in records}) == 5
    assert len({record["states"][0] for record in records}) == 4

    words = [*AFSMC, "host", TILL, "--model", "none", "--store", tmp_path / "http.db"]
    with process(*words, "--listen", "127.0.0.1:0", stdout=subprocess.PIPE) as server:
        url = server.stdout.readline().strip()

        async def post(key, line):
            return request(f"{url}/runs/{key}", line)[1]["records"]

        assert await through(post) == expected

    lone = {key: till.start() for key in keys}

    async def feed(key, line):
        return lone[key].feed(line)

    assert await through(feed) == [records[1:] for records in expected]

    async with afsmc.Host(till, store=tmp_path / "python.db", model="none") as host:
        assert await through(host.feed) == expected

    async with working(temporal, max_history=60) as runs:
        assert await through(runs.feed) == expected
        assert all([await has_continued(runs, key) for key in keys])
