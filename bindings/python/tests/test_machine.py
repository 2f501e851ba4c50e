import json
import pickle
import re
import subprocess
import sys
from dataclasses import dataclass
from datetime import timedelta
from enum import Enum
from pathlib import Path

import pytest
from support import AFSMC, DESK, ROOT, TILL

import afsmc

DOOR = """machine door
param most = 2
event push
pub var pushes: 0..=9 = 0
state shut { on push if pushes < 3 { pushes = pushes + 1 } }
invariant few: pushes <= most
invariant bounded: pushes <= 3
"""


def test_a_compile_error_has_the_findings_of_the_command(tmp_path):
    path = tmp_path / "bad.afsm"
    path.write_text("machine bad\nevent go\nstate a { on go -> nowhere }\n")
    with pytest.raises(afsmc.CompileError, match="nowhere") as caught:
        afsmc.Machine.open(path)
    check = subprocess.run([*AFSMC, "check", "--format", "json", path], capture_output=True)
    assert check.returncode == 1
    assert caught.value.findings == [json.loads(line) for line in check.stdout.splitlines()]
    assert pickle.loads(pickle.dumps(caught.value)).findings[0]["line"] == 3
    with pytest.raises(afsmc.Error, match="cannot read .*missing.afsm"):
        afsmc.Machine.open(tmp_path / "missing.afsm")


def test_check_gives_a_verdict_for_each_property():
    check = afsmc.Machine.compile(DOOR).check()
    assert (check.ok, bool(check)) == (False, False)
    assert check.verdicts == {"few": "refuted", "bounded": "proved"}
    assert [len(one["witness"]) for one in check.findings if one.get("property") == "few"] == [3]
    assert afsmc.Machine.compile(DOOR, params={"most": 3}).check().ok


def test_a_proof_that_is_cut_short_is_not_ok():
    check = afsmc.Machine.open(DESK / "support.afsm").check(max_states=1)
    assert not check.ok
    assert check.verdicts["nobody_is_forgotten"] == "unproved"


def test_a_built_table_is_proved_too(tmp_path):
    subprocess.run([*AFSMC, "build", DESK / "support.afsm", "-o", tmp_path / "table"], check=True)
    check = afsmc.Machine.open(tmp_path / "table").check()
    assert check.ok
    assert list(check.verdicts.values()) == ["proved", "proved"]
    refuted = afsmc.Machine.compile(DOOR)._definition.to_built()
    (tmp_path / "table").write_text(refuted)
    assert not afsmc.Machine.open(tmp_path / "table").check().ok


def test_python_values_arrive_whole():
    class Colour(Enum):
        red = 1
        blue = 2

    source = """machine values
    enum Colour { red, blue }
    param name = ""
    param on = false
    param span = 1s
    param colour = red
    param sizes = [0]
    event set(span: duration, colours: list<Colour>)
    pub let all = "{name}|{on}|{span}|{colour}|{sizes}"
    pub var got = ""
    state s { on set { got = "{set.span} {set.colours}" } }"""
    span = timedelta(days=400, microseconds=1)
    for name in ['a "b" {c} \\ é', '"quoted"', "12", "colour", '"\n', " ", ""]:
        params = dict(name=name, on=True, span=span, colour=Colour.blue, sizes=(1, 2))
        run = afsmc.Machine.compile(source, params).start()
        assert run.values["all"] == f"{name}|true|34560000.000001s|blue|[1, 2]"
    texts = 'machine m\nparam all = [""]\npub let own = all\nstate s'
    own = ["{1 + 1}", "é", '"']
    assert afsmc.Machine.compile(texts, {"all": own}).start().values["own"] == own
    run.send("set", span=-timedelta(milliseconds=1), colours=[Colour.red, "blue"])
    assert run.values["got"] == "-0.001s [red, blue]"


def test_a_run_with_a_call_a_probe_and_a_timer():
    run = afsmc.Machine.open(TILL).start()
    assert [record["step"] for record in run.first_records] == [0]
    [record] = run.send("buy", cents=30)
    [call] = record["ops"]
    assert (call["op"], call["args"], call["attempt"]) == ("charge", {"cents": 30}, 1)
    run.reply(call["id"], error="busy")
    assert run.wait("10ms")[0]["ops"][0]["attempt"] == 2
    run.reply("charge", "R1")
    run.send("say", line="Grr")
    run.answer("tone", choice="cross", confidence=0.9)
    assert run.values == {"paid": 30, "mood": "cross", "last": ""}
    run.send("nap", span=timedelta(days=1))
    assert run.next_deadline == run.time + timedelta(days=1)
    run = afsmc.Machine.open(TILL).resume(run.suspend())
    assert (run.states, run.is_in("napping")) == (["napping"], True)
    run.wait(timedelta(days=1))
    assert (run.states, run.values["last"], run.next_deadline) == (["open"], "woke", None)
    run.send("close")
    assert run.finished


def test_a_run_goes_on_after_bad_input():
    run = afsmc.Machine.open(TILL).start()
    with pytest.raises(afsmc.InvalidInput, match="has no field `euros`") as caught:
        run.send("buy", euros=1)
    assert [record["outcome"] for record in caught.value.records] == ["invalid", "handled"]
    assert "euros" in run.values["last"]
    for cents in [float("nan"), object(), "1", None, 0, 10**30, "\ud800"]:
        with pytest.raises(afsmc.InvalidInput):
            run.send("buy", cents=cents)
    with pytest.raises(afsmc.Fault, match="overflow"):
        run.send("spill")
    assert run.send("buy", cents=1)[0]["states"] == ["charging"]
    with pytest.raises(afsmc.StoreError, match="no snapshot"):
        afsmc.Machine.open(TILL).resume("{")


@dataclass
class Fields:
    choice: str
    probabilities: dict


@pytest.mark.parametrize(
    ("answer", "mood", "last"),
    [
        (("cross", 0.9), "cross", ""),
        (Fields("cross", {"cross": 0.7, "calm": 0.3}), "cross", ""),
        (("cross", 0.4), "calm", "unsure"),
        (("cross", 7), "calm", "unsure"),
        (("sad", 1), "calm", "unsure"),
        ("cross", "calm", "unsure"),
        (None, "calm", "unsure"),
        ({"event": "close"}, "calm", "unsure"),
        (OSError("down"), "calm", "unsure"),
    ],
)
def test_a_function_in_place_of_a_model(answer, mood, last):
    asked = []

    def model(question):
        asked.append((question.probe, question.args, list(question.choices)))
        if isinstance(answer, Exception):
            raise answer
        return answer

    run = afsmc.Machine.open(TILL).start(model=model)
    run.send("say", line="Grr")
    assert asked == [("tone", {"line": "Grr"}, ["calm", "cross"])]
    assert (run.states, run.values["mood"], run.values["last"]) == (["open"], mood, last)


def test_ctrl_c_in_a_model_is_not_swallowed():
    def model(_):
        raise KeyboardInterrupt

    run = afsmc.Machine.open(TILL).start(model=model)
    with pytest.raises(KeyboardInterrupt):
        run.send("say", line="Hi")
    assert run.states == ["open"]


def test_a_model_that_uses_its_own_run_does_not_hang():
    run = afsmc.Machine.open(TILL).start(model=lambda _: run.send("leave"))
    assert "middle of another input" in run.send("say", line="Hi")[-1]["input"]["error"]


def test_the_package_has_the_command():
    command = Path(sys.executable).with_name("afsmc")
    assert subprocess.check_output([command, "--version"], text=True).startswith("afsmc 0.")
    assert subprocess.run([command, "check", "missing.afsm"], capture_output=True).returncode == 2


def test_the_first_example_of_the_docs(tmp_path):
    code = re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)[1]
    (tmp_path / "support.afsm").write_text((DESK / "support.afsm").read_text())
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
