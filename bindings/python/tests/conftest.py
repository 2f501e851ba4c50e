import asyncio
import inspect
import shutil
import subprocess

import pytest
from support import free_port, process, wait_for


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Runs an `async` test on a loop of its own."""
    test = pyfuncitem.obj
    if not inspect.iscoroutinefunction(test):
        return None
    args = {name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}
    asyncio.run(asyncio.wait_for(test(**args), 300))
    return True


@pytest.fixture
def store(tmp_path):
    return tmp_path / "runs.db"


@pytest.fixture(scope="session")
def temporal():
    """The address of a real server. Without one these tests fail, and never skip."""
    assert shutil.which("temporal"), "these tests need Temporal's command on the PATH"
    port = free_port()
    address = f"127.0.0.1:{port}"
    start = ["temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1"]
    with process(*start, "--port", port, "--log-level", "never", stdout=subprocess.DEVNULL):
        ask = ["temporal", "operator", "namespace", "describe", "-n", "default"]
        wait_for(
            lambda: not subprocess.run([*ask, "--address", address], capture_output=True).returncode
        )
        yield address
