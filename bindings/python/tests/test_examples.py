"""The support desk, copied out of the checkout, with its real model."""

import os
import shutil
import subprocess
import sys

import pytest
from support import AFSMC, DESK, free_port, process, request, wait_for

import afsmc


@pytest.fixture
def desk(tmp_path):
    return shutil.copytree(DESK, tmp_path / "desk", ignore=shutil.ignore_patterns(".*", "*.db*"))


def test_the_machine_is_proved_and_passes_its_test():
    check = afsmc.Machine.open(DESK / "support.afsm").check()
    assert (check.ok, check.text) == (True, "")
    subprocess.run([*AFSMC, "test", DESK / "support.afsm"], check=True)


def test_behind_fastapi(desk):
    port = free_port()
    url = f"http://127.0.0.1:{port}"

    def serve():
        return process(sys.executable, "-m", "uvicorn", "api:app", "--port", port, cwd=desk)

    def is_up(server):
        assert server.poll() is None
        try:
            return request(f"{url}/approvals")
        except OSError:
            return False

    def write(customer, body):
        assert request(f"{url}/customers/{customer}/messages", {"body": body})[0] == 200

    def told(customer):
        return request(f"{url}/customers/{customer}")[1]["told"]

    with serve() as server:
        wait_for(lambda: is_up(server))
        write("c42", "My package still hasn't arrived, where is it?")
        write("c42", "Please give me my money back")
        write("c43", "I would like a refund for this order")
        wait_for(lambda: len(told("c42")) == 2)
        assert told("c42")[0] == "Your order is with the courier."
        assert told("c42")[1].startswith("We have refunded 40 euros")
        wait_for(lambda: request(f"{url}/approvals")[1] == ["c43"])
        assert request(f"{url}/customers/nobody")[0] == 404
        assert request(f"{url}/approvals/c42/approve", {})[0] == 409
    # It has been killed, and the refund still waits.
    with serve() as server:
        wait_for(lambda: is_up(server))
        assert request(f"{url}/approvals/c43/approve", {}) == (200, {"states": ["paying"]})
        wait_for(lambda: request(f"{url}/customers/c43")[1]["refunds"] == 1)


def test_on_temporal(desk, temporal):
    cluster = [sys.executable, "cluster.py"]
    options = dict(cwd=desk, env={**os.environ, "TEMPORAL_ADDRESS": temporal})
    with process(*cluster, "work", stdout=subprocess.PIPE, **options) as worker:
        message = "I would like a refund for this order"
        subprocess.run([*cluster, "send", "c43", message], check=True, timeout=180, **options)
        assert "Approve a refund of 250 euros?" in worker.stdout.readline()
        subprocess.run([*cluster, "approve", "c43"], check=True, timeout=180, **options)
        assert worker.stdout.readline().startswith("to c43: We have refunded 250 euros")
