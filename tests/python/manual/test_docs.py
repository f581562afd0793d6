"""The Python examples of each page run as one program. Recipes and commands are tested apart."""

import re
import shutil
import sys

import pytest

from support.paths import ROOT

BLOCK = re.compile(r"^```python\n(.*?)^```", re.M | re.S)
# What a page's output must hold.
SHOWN = {
    "README.md": "compiled_calls=1",
    "docs/architecture.md": "",
    "docs/explain.md": "fused kernel 1",
    "docs/from-numba-and-jax.md": "22.11",
    "docs/guarantees.md": "True",
    "docs/no-edits.md": "in compiled code",
    "docs/npu.md": "device_launches=1",
    "docs/packages.md": "0.99505475",
    "docs/supported.md": "159",
    "docs/training.md": "[1. 2. 3.]",
    "docs/tutorial.md": "compiled_calls=1",
    "docs/usage.md": "",
    "docs/why-no-faster.md": "library call: np.median",
}


def test_no_page_is_left_out():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    with_examples = {str(p.relative_to(ROOT)) for p in pages if BLOCK.search(p.read_text())}
    assert with_examples == {*SHOWN, "docs/callbacks.md"}


@pytest.mark.parametrize("page", SHOWN)
def test_the_examples_run(page, folder):
    shutil.copy(ROOT / "examples/diffusion.py", folder.path)
    folder.write("pkg/mod.py", "def function(a):\n    return a + 1\n")
    blocks = BLOCK.findall((ROOT / page).read_text())
    folder.write("page.py", "import stillframe as sf\nimport pkg.mod\n", *blocks)
    status, output, errors = folder.start(sys.executable, "page.py")
    assert (status, errors) == (0, "")
    assert SHOWN[page] in output
