import asyncio
import subprocess
import sys
import threading

import pytest
from support import TILL, reaches, until

import afsmc

till = afsmc.Machine.open(TILL)


def host_of(store, machine=till, model="none", **ops):
    return afsmc.Host(machine, store=store, ops=ops, model=model)


async def test_ops_know_their_run_and_are_tried_again(store):
    tries, shown = [], []

    async def charge(cents):
        op = afsmc.current_op()
        tries.append((op.key, op.id, op.attempt, cents))
        if op.attempt == 1:
            raise OSError("busy")
        return "R1"

    def show(line):
        shown.append((afsmc.current_op().key, line))
        return object()

    async with host_of(store, charge=charge, show=show) as host:
        records = await host.send(42, "buy", cents=5)
        assert [(record["key"], record["step"]) for record in records] == [("42", 0), ("42", 1)]
        await reaches(host, "42", states=["open"], ops=[])
        assert (await host.get(42))["values"] == {"paid": 5, "mood": "calm", "last": ""}
        assert (await host.records(42))[:2] == records
        assert await host.records(42, first_step=1) == (await host.records(42))[1:]
    assert tries == [("42", "1.0", 1, 5), ("42", "1.0", 2, 5)]
    assert shown == [("42", "first R1"), ("42", "second")]


@pytest.mark.parametrize(
    ("result", "reason"),
    [
        (7, "text"),
        (object(), "no value like object"),
        (KeyError("card"), "KeyError: 'card'"),
        (asyncio.CancelledError(), "CancelledError"),
    ],
)
async def test_a_failure_reaches_the_machine(store, result, reason):
    async def charge(cents):
        if isinstance(result, BaseException):
            raise result
        return result

    async with host_of(store, charge=charge) as host:
        await host.send("a", "buy", cents=5)
        await reaches(host, "a", states=["open"])
        assert reason in (await host.get("a"))["values"]["last"]


async def test_a_cancelled_call_cancels_its_task_and_a_stop_keeps_it(store):
    started, cancelled = [], []

    async def charge(cents):
        started.append(afsmc.current_op().key)
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.append(afsmc.current_op().key)

    async with host_of(store, charge=charge) as host:
        for key in ["left", "erased", "kept"]:
            await host.send(key, "buy", cents=5)
        await until(lambda: len(started) == 3)
        await host.send("left", "leave")
        await host.erase("erased")
        await until(lambda: cancelled == ["left", "erased"])
    assert cancelled == ["left", "erased", "kept"]

    again = []
    async with host_of(store, charge=lambda cents: again.append(afsmc.current_op()) or "R") as host:
        await reaches(host, "kept", states=["open"])
        assert [run["key"] async for run in host.runs()] == ["kept", "left"]
    assert [(op.key, op.id, op.attempt) for op in again] == [("kept", "1.0", 1)]


async def test_slow_ops_and_probes_hold_up_no_other_key(store):
    gate, waiting = threading.Event(), []

    def charge(cents):
        waiting.append(cents)
        gate.wait()
        return "R"

    async def model(question):
        await until(gate.is_set)
        return "cross", 0.9

    async with host_of(store, model=model, charge=charge) as host:
        try:
            said = asyncio.gather(*(host.send(f"s{n}", "say", line="Grr") for n in range(20)))
            await asyncio.gather(*(host.send(n, "buy", cents=1) for n in range(50)))
            await until(lambda: len(waiting) == 50)
            await host.send("other", "nap", span="1ms")
            await reaches(host, "other", states=["open"])
            assert not said.done()
        finally:
            gate.set()
        assert {records[-1]["values"]["mood"] for records in await said} == {"cross"}


async def test_a_question_that_is_open_at_a_stop_is_asked_again(store):
    asked = asyncio.Event()

    async def model(question):
        asked.set()
        await asyncio.Event().wait()

    async with host_of(store, model=model) as host:
        sent = asyncio.create_task(host.send("a", "say", line="Grr"))
        await asked.wait()
    assert (await sent)[-1]["states"] == ["listening"]
    async with host_of(store, model=lambda _: ("cross", 1)) as host:
        await reaches(host, "a", values={"paid": 0, "mood": "cross", "last": ""})


async def test_an_idempotency_key_outlasts_a_restart(store):
    async with host_of(store) as host:
        first = await host.send("a", "buy", cents=5, idempotency_key="m1")
    async with host:
        assert await host.send("a", "buy", cents=5, idempotency_key="m1") == first
        assert (await host.get("a"))["step"] == 1
        with pytest.raises(afsmc.InvalidInput, match="another input"):
            await host.send("a", "buy", cents=6, idempotency_key="m1")


async def test_a_sender_that_gives_up_loses_nothing(store):
    async with host_of(store) as host:
        sent = asyncio.create_task(host.send("a", "close"))
        await asyncio.sleep(0)
        sent.cancel()
        assert (await host.send("a", "leave"))[-1]["states"] == ["closed"]


async def test_runs_come_in_pages(store):
    keys = [f"{n:03}/'é" for n in range(600)]
    async with host_of(store) as host:
        await asyncio.gather(*(host.send(key, "nap", span="1d") for key in keys))
        await host.send("other", "leave")
        assert [run["key"] async for run in host.runs(state="napping")] == keys
        assert [run async for run in host.runs(idle="1d")] == []


async def test_mistakes_are_named(store):
    with pytest.raises(afsmc.Error, match="no op `chrage`.*charge, show"):
        host_of(store, chrage=print)
    with pytest.raises(TypeError, match=r"`charge\(cents\)`"):
        host_of(store, charge=lambda amount: None)
    with pytest.raises(afsmc.Error, match="function of an op"):
        afsmc.current_op()
    with pytest.raises(afsmc.Stopped):
        await host_of(store).send("a", "leave")
    async with host_of(store) as host:
        for key in [None, True, 1.5, "", "k" * 10_000]:
            with pytest.raises(afsmc.InvalidInput, match="key"):
                await host.send(key, "leave")
        with pytest.raises(afsmc.InvalidInput, match="unknown event"):
            await host.send("a", "levae")
        for look in [host.get, host.records, host.erase]:
            with pytest.raises(afsmc.UnknownKey):
                await look("a")
        await host.send("a", "nap", span="1d")
        with pytest.raises(afsmc.StoreError):
            await host_of(store).__aenter__()
    with pytest.raises(afsmc.StoreError, match="napping"):
        await host_of(store, afsmc.Machine.compile("machine till\nstate open")).__aenter__()


def test_a_program_that_never_stops_its_host_still_ends(store):
    code = f"""if True:
        import asyncio, afsmc
        async def hang(*args, **fields): await asyncio.Event().wait()
        async def main():
            global host
            machine = afsmc.Machine.open({str(TILL)!r})
            host = afsmc.Host(machine, store={str(store)!r}, ops=dict(charge=hang), model=hang)
            await host.__aenter__()
            asyncio.ensure_future(host.send("b", "say", line="Hi"))
            await host.send("a", "buy", cents=1)
            await asyncio.sleep(0.1)
        asyncio.run(main())"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=180)

    async def calls():
        async with host_of(store) as host:
            return (await host.get("a"))["calls"]

    assert [call["attempt"] for call in asyncio.run(calls())] == [1]
