"""`stillframe info` and `stillframe bench`."""

import json

import numpy as np
import pytest

import stillframe as sf
from stillframe.bench import worker
from stillframe.bench.checking import judge, leaves
from stillframe.bench.programs import PROGRAMS
from stillframe.cli import main

SOURCE = """# coding: latin-1
import numpy as np
def scale(a, k):
\t"é"
\ta *= k
def noisy(a):
\tprint(a)
def unrepeatable():
\treturn np.random.default_rng().random(3)
"""


def bench(capsys, *arguments):
    status = main(["bench", "--no-peers", "--seconds", "0.01", *map(str, arguments)])
    return status, *capsys.readouterr()


@pytest.fixture
def script(tmp_path):
    path = tmp_path / "my script.py"
    path.write_text(SOURCE, encoding="latin-1", newline="\r\n")
    return path


def test_info(capsys):
    assert main(["info"]) == 0
    output = capsys.readouterr().out
    assert all(text in output for text in (sf.__version__, np.__version__, "LLVM", "threads"))


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.sampled(5)
def test_shipped_program_compiles_whole(name):
    function, make_arguments = PROGRAMS[name]
    decorated = sf.to_static(function)
    outcomes = []
    for version in function, decorated:
        arguments = make_arguments()
        outcomes.append(list(leaves((version(*arguments), arguments))))
    assert judge(*outcomes) == "exact"
    assert sf.stats(decorated).compiled_calls == 1


def test_table(capsys):
    status, output, progress = bench(capsys, "wave")
    assert status == 0
    assert all(
        text in output for text in ("speed-up", "break even", "exact", "MiB", "1 of 1 right")
    )
    assert "0/1 wave: stillframe" in progress


def test_users_function_as_json(capsys, script):
    status, output, _ = bench(capsys, f"{script}:scale", "--args", "np.ones(9), 1.0001", "--json")
    measured = json.loads(output)["programs"][f"{script}:scale"]["stillframe"]
    assert (status, measured["check"], measured["whole_graph"]) == (0, "exact", True)
    assert min(measured[key] for key in ("speed_up", "compile_seconds", "peak_bytes")) > 0


@pytest.mark.long
def test_fastmath_is_reported_apart_and_plotted(capsys, script, tmp_path):
    plot = tmp_path / "speed.svg"
    arguments = "--args", "np.ones(9), 1.0001", "--fastmath", "--plot", plot
    status, output, _ = bench(capsys, f"{script}:scale", *arguments)
    assert (status, output.count("1 of 1 right")) == (0, 2)
    assert "stillframe-fastmath" in plot.read_text()


def test_function_that_breaks_is_marked(capsys, script):
    status, output, _ = bench(capsys, f"{script}:noisy", "--args", "1")
    assert status == 0
    assert "graph breaks" in output


def test_later_calls_that_compile_are_not_warm():
    arrays = iter([np.ones(3, dtype) for dtype in ["f8", "f4", *["i4"] * 20]])

    @sf.try_ast
    def changing():
        return next(arrays) * 2

    changing()
    assert len(worker._warm_up(changing, (), [])) >= 2
    compilations = sf.stats(changing).compilations
    changing()
    assert sf.stats(changing).compilations == compilations


def test_wrong_result_is_not_timed(capsys, script):
    status, output, _ = bench(capsys, f"{script}:unrepeatable")
    assert status == 1
    assert "WRONG" in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nonsense"], "unknown program 'nonsense'"),
        (["missing.py:f"], "there is no file"),
        (["{}"], "name a function too"),
        (["{}:absent"], "has no function 'absent'"),
        (["{}:scale"], "--args"),
        (["{}:scale", "--args", "1 +"], "not a list of Python expressions"),
        (["--npbench", "."], "no checkout of spcl/npbench"),
        (["wave", "--plot", "speed.doc"], "must end in one of"),
        (["wave", "--plot", "/no/such/folder/speed.svg"], "cannot write"),
    ],
)
def test_bad_input(capsys, script, arguments, message):
    status, output, errors = bench(capsys, *(text.format(script) for text in arguments))
    assert status != 0
    assert message in output + errors


def test_npbench_layout(capsys, tmp_path):
    folder = tmp_path / "npbench" / "benchmarks" / "group" / "twice"
    folder.mkdir(parents=True)
    (folder / "twice.py").write_text("import numpy\ndef setup(n):\n    return numpy.ones(n)\n")
    (folder / "twice_numpy.py").write_text("def kernel(n, a):\n    a *= n\n")
    description = {
        "relative_path": "group/twice",
        "module_name": "twice",
        "func_name": "kernel",
        "parameters": {"S": {"n": 5}},
        "init": {"func_name": "setup", "input_args": ["n"], "output_args": ["a"]},
        "input_args": ["n", "a"],
    }
    (tmp_path / "bench_info").mkdir()
    (tmp_path / "bench_info" / "twice.json").write_text(json.dumps({"benchmark": description}))
    status, output, _ = bench(capsys, "--npbench", tmp_path, "--preset", "S", "--json")
    assert (status, json.loads(output)["programs"]["twice"]["stillframe"]["check"]) == (0, "exact")


def test_options_may_come_between_programs(capsys):
    status, _, errors = bench(capsys, "wave", "--json", "absent")
    assert (status, "unrecognized" in errors, "absent" in errors) == (2, False, True)
