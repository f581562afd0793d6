"""What Stillframe imports, and how it lives with other packages and tools."""

import importlib.util
import os
import subprocess
import sys
import sysconfig

import pytest

from support.processes import environment_with, run_python


def test_import_starts_no_thread_and_needs_no_other_package():
    program = """
import os, sys, numpy
before, threads = set(sys.modules), os.listdir("/proc/self/task")
import stillframe
new = set(sys.modules) - before
installed = [name for name in new if "site-packages" in repr(sys.modules[name])]
packages = {name.partition(".")[0] for name in installed} - {"numpy"}
print(os.listdir("/proc/self/task") == threads, *packages)
"""
    assert run_python("-c", program) == "True stillframe"


def test_modules_are_compiled_once_they_are_imported_and_not_imported_before():
    program = """
import sys, numpy as np
before = set(sys.modules)
import stillframe as sf
sf.to_static(lambda a: a + 1)(np.ones(3))
print((set(sys.modules) - before) & {"logging", "random", "numpy.random", "numpy.fft"})
for text in "np.fft.fft(a).real + 1", "np.random.random(3) * 0 + a", "a + random.random() // 1":
    if "random.random()" in text:
        import random
    f = sf.to_static(eval(f"lambda a: {text}"))
    print(np.array_equal(f(np.ones(3)), f.__wrapped__(np.ones(3))), sf.stats(f).compiled_calls)
"""
    assert run_python("-c", program).splitlines() == ["set()"] + ["True 1"] * 3


USES = {
    "numba": "numba.njit(formula)(np.ones(9))",
    "torch": "formula(torch.ones(9))",
    "jax": "jax.jit(formula)(np.ones(9))",
}


@pytest.mark.parametrize("order", ["{}, stillframe", "stillframe, {}"])
@pytest.mark.parametrize("peer", USES)
@pytest.mark.sampled(3)
def test_other_compilers_work_in_the_same_process(peer, order):
    if importlib.util.find_spec(peer) is None:
        pytest.skip(f"{peer} is not installed")
    program = f"""
import numpy as np, {order.format(peer)}
def formula(a): return (a * a + 1).sum()
ours = stillframe.to_static(formula)
print(ours(np.ones(9)), float({USES[peer]}), ours(np.ones(9, "f")), end=" ")
print(stillframe.stats(ours).compiled_calls)
"""
    assert run_python("-c", program) == "18.0 18.0 18.0 2"


def test_type_checkers_see_the_signature(tmp_path, monkeypatch):
    mypy = pytest.importorskip("mypy.api")
    import stillframe

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MYPYPATH", os.path.dirname(os.path.dirname(stillframe.__file__)))
    program = """
import stillframe as sf
@sf.try_ast
def bare(x: float, *, n: int = 1) -> str: return ""
class Model:
    @sf.to_static(fastmath=True)
    def step(self, x: float, *, n: int = 1) -> str: return ""
reveal_type(bare)
reveal_type(Model().step)
"""
    report = mypy.run(["--strict", "--follow-imports=silent", "-c", program])[0]
    assert report.replace("builtins.", "").count("def (x: float, *, n: int =) -> str") == 2, report


SYSTEM_PYTHON = "/usr/bin/python{}.{}".format(*sys.version_info)


@pytest.mark.skipif(not os.path.exists(SYSTEM_PYTHON), reason="the system has no such Python")
def test_python_that_is_not_position_independent():
    """Debian's is not, and so has the C library's `sin` at an address below 4 GiB."""
    program = f"""
import site
site.addsitedir({sysconfig.get_path("platlib")!r})
import math, stillframe as sf
f = sf.to_static(lambda x: math.sin(x) + math.tanh(x))
print(f(0.5) == math.sin(0.5) + math.tanh(0.5), sf.stats(f).compiled_calls)
"""
    output = subprocess.check_output([SYSTEM_PYTHON, "-c", program], env=environment_with())
    assert output.split() == [b"True", b"1"]
