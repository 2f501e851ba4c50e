"""Times `afsmc lsp` on rings of states: `python3 bench/editor.py target/release/afsmc`."""

import json
import statistics
import subprocess
import sys
import time
from typing import Any

SIZES = [100, 1_000, 10_000]
REPEATS = 5
DOCUMENT = {"uri": "untitled:ring.afsm"}


class Server:
    """One session with the language server."""

    def __init__(self, program: str) -> None:
        self.process = subprocess.Popen(
            [program, "lsp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.send({"id": 0, "method": "initialize", "params": {"capabilities": {}}})
        self.receive()

    def send(self, message: dict[str, Any]) -> None:
        assert self.process.stdin
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def receive(self) -> bytes:
        assert self.process.stdout
        length = int(self.process.stdout.readline().split(b":")[1])
        return self.process.stdout.read(length + 2)

    def time(self, method: str, params: dict[str, Any]) -> float:
        """Milliseconds until the reply, or for a notification until the diagnostics."""
        start = time.perf_counter()
        self.send(
            {"method": f"textDocument/{method}", "params": params}
            | ({} if "did" in method else {"id": 1})
        )
        reply = self.receive()
        elapsed = time.perf_counter() - start
        answer = json.loads(reply)
        assert answer.get("result") or answer["params"]["diagnostics"] == [], answer
        return 1_000 * elapsed


def ring(states: int) -> str:
    """A ring of states, each on one line with a guard, a target and a block."""
    lines = (
        f"state s{n} {{ on go if go.n > 0 -> s{(n + 1) % states} {{ x = {n} }} }}\n"
        for n in range(states)
    )
    return "machine ring\nevent go(n: int)\npub var x = 0\n" + "".join(lines)


def measure(program: str, states: int) -> dict[str, float]:
    server, text = Server(program), ring(states)
    server.time(
        "didOpen", {"textDocument": DOCUMENT | {"languageId": "afsm", "version": 0, "text": ""}}
    )
    edits = [
        {"textDocument": DOCUMENT | {"version": n + 1}, "contentChanges": [{"text": text}]}
        for n in range(REPEATS)
    ]
    times = {"diagnostics": statistics.median(server.time("didChange", edit) for edit in edits)}
    line = states // 2
    params = {"textDocument": DOCUMENT, "newName": "fresh", "context": {"includeDeclaration": True}}
    for method, before in [
        ("definition", "-> "),
        ("hover", "-> "),
        ("references", "on "),
        ("completion", "-> "),
        ("rename", "on "),
        ("documentSymbol", ""),
        ("formatting", ""),
        ("semanticTokens/full", ""),
    ]:
        position = {"line": line, "character": text.splitlines()[line].index(before) + len(before)}
        times[method] = statistics.median(
            server.time(method, params | {"position": position}) for _ in range(REPEATS)
        )
    server.process.communicate()
    return times


if __name__ == "__main__":
    columns = [measure(sys.argv[1], states) for states in SIZES]
    print("| ms | " + " | ".join(f"{states:,} states" for states in SIZES) + " |")
    print("|---" * (len(SIZES) + 1) + "|")
    for row in columns[0]:
        print(f"| {row} | " + " | ".join(f"{column[row]:.1f}" for column in columns) + " |")
