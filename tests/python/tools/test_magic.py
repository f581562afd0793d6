"""`%%stillframe`, in a real kernel."""

import pytest
from jupyter_client.manager import KernelManager

from support.processes import HEAVY, LOOP


@pytest.fixture(scope="module")
def execute(tmp_path_factory):
    """Gives the contents of a cell's messages, by their types."""
    folder = tmp_path_factory.mktemp("kernel")
    manager = KernelManager(transport="ipc", ip=str(folder / "socket"))
    manager.start_kernel(extra_arguments=[f"--ipython-dir={folder}"])
    client = manager.client()
    client.start_channels()
    client.wait_for_ready(200)

    def run(cell):
        seen = {"text": ""}

        def note(message):
            seen[message["msg_type"]] = message["content"]
            seen["text"] += message["content"].get("text", "")

        client.execute_interactive(cell, output_hook=note, timeout=200)
        return seen

    assert "error" not in run("%load_ext stillframe\nimport numpy as np, stillframe as sf")
    # No clock has a say then.
    assert "error" not in run("sf._native.set_retiring(False); sf._native.set_budgeting(False)")
    yield run
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_loops_of_a_cell_are_compiled_and_its_last_value_shown(execute):
    seen = execute(f"%%stillframe --report\n{LOOP}total")
    assert seen["execute_result"]["data"]["text/plain"] == "4499997.0"
    assert "<module>: compiled" in seen["text"]
    assert "execute_result" not in execute("%%stillframe\ntotal;  # Quiet.")
    assert execute("print(i)")["text"] == "2999999\n"


def test_only_its_own_functions_stay_accelerated(execute):
    execute(HEAVY.replace("heavy", "earlier"))
    execute(f"%%stillframe\n{HEAVY}earlier(3_000_000);")
    cell = "for f in earlier, heavy: print(f(3_000_000), sf.stats(f).compiled_calls)"
    assert execute(cell)["text"] == "4499997.0 1\n" * 2


def test_whole_session_can_be_accelerated(execute):
    assert "nothing to report" in execute("%stillframe report")["text"]
    define, call = HEAVY.replace("heavy", "again"), "again(3_000_000); print(sf.stats(again)[1])"
    execute("%stillframe on")
    for _ in range(2):
        execute(define)
        assert execute(call)["text"] == "1\n"
    execute(LOOP)
    report = execute("%stillframe report")["text"]
    assert (report.count("again: compiled"), report.count("<module>: compiled")) == (2, 1)
    execute("%stillframe off")
    assert execute(call)["text"] == "1\n"


def test_explanations_are_pages(execute):
    shown = execute(f"%%stillframe --explain\n{LOOP}")["display_data"]["data"]
    assert all(part in shown["text/html"] for part in ("native loop", "total += (i % 7)", "<svg"))
    shown = execute("sf.explain(lambda a: a * 2, np.ones(3))")["execute_result"]["data"]
    assert all("fused kernel 1" in shown[kind] for kind in ("text/html", "text/plain"))


def test_errors(execute):
    error = execute("%%stillframe\nx = 1\nx / 0")["error"]
    assert error["ename"] == "ZeroDivisionError"
    assert "_acceleration" not in "".join(error["traceback"])
    execute("from __future__ import annotations")
    assert "error" not in execute("%%stillframe\ndef typed(x: Unknown): pass")
    assert "unrecognized arguments: --fast-math" in execute("%%stillframe --fast-math\n1")["text"]
