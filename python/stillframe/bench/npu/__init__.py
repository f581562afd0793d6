"""The NPU's examples, each with the same loops in C, and the counting of their packets.

A module's `inputs()` are the arguments of its `run`: the data, and then the weights.
"""

EXAMPLES = ("digits", "image", "filter_bank")
