"""Runs the three programs of `stillframe/bench/npu` on the NPU, with their weights kept there."""

from typing import Any

import numpy as np

import stillframe as sf
from stillframe.bench.npu import digits, filter_bank, image


def resident(weights: Any) -> Any:
    if isinstance(weights, tuple):
        return tuple(map(resident, weights))
    return sf.to_device(weights) if isinstance(weights, np.ndarray) else weights


if __name__ == "__main__":
    for example in (image, filter_bank, digits):
        data, *weights = example.inputs()
        on_npu = sf.try_ast(device="npu")(example.run)
        is_same = np.array_equal(on_npu(data, *map(resident, weights)), example.run(data, *weights))
        packets = sf.stats(on_npu).device_packets
        verdict = "matches" if is_same else "DIFFERS from"
        print(f"{example.__name__} {verdict} NumPy, in {packets:,} packets")
