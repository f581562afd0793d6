"""Times the example packages in the C program and in Python, beside their decorated functions."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import stillframe as sf

EXAMPLES = Path(__file__).parent.parent / "examples" / "packages"


def build_program(prefix, folder):
    """Against the installed runtime alone."""
    configure = [
        "cmake",
        "-S",
        EXAMPLES,
        "-B",
        folder,
        f"-DCMAKE_PREFIX_PATH={prefix}",
        "-DCMAKE_C_FLAGS=-O2 -Wall -Wextra -Werror",
    ]
    for command in (configure, ["cmake", "--build", folder]):
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return folder / "run_package"


def command_for(program, package, arguments, calls=1):
    """Output N goes beside the package, as N.bin."""
    inputs = []
    for number, argument in enumerate(map(np.asarray, arguments)):
        argument.tofile(path := package.with_suffix(f".input{number}"))
        inputs.append(f"{'x'.join(map(str, argument.shape))}:{path}")
    return [program, package, str(calls), f"{package.parent}/", *inputs]


def seconds(function, arguments, calls):
    times = []
    for _ in range(calls):
        begin = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - begin)
    return statistics.median(times)


def main(prefix, folder):
    sys.path.append(str(EXAMPLES))
    import make_packages

    program = build_program(prefix, folder / "build")
    print(f"{'ms':8}{'decorated':>11}{'loaded':>11}{'C':>11}{'C / decorated':>15}")
    for name, (function, specs, arguments) in make_packages.examples().items():
        sf.export(
            function, package := folder / f"{name}.sfm", specs, targets=["x86-64-v3", "x86-64-v4"]
        )
        functions, rounds = (sf.try_ast(function), sf.load(package)), []
        calls = max(int(0.2 / seconds(functions[0], arguments, 5)), 20)
        for _ in range(9):
            times = [seconds(own, arguments, calls) for own in functions]
            time.sleep(0.2)  # For BLAS's threads to stop spinning.
            output = subprocess.check_output(command_for(program, package, arguments, calls))
            rounds.append([*times, float(output.split()[1])])
        medians = 1e3 * np.median(rounds, axis=0)
        print(
            f"{name:8}"
            + "".join(f"{own:11.3f}" for own in medians)
            + f"{medians[2] / medians[0]:15.2f}"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
