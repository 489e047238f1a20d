"""Each layer includes only itself and those before it."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).parent.parent.parent
LAYERS = [
    "kernels/base",
    "kernels",
    "engine",
    "data",
    "methods/core",
    "methods/algorithms",
    "methods",
    "bench",
    "tools",
]


def layer_of(path):
    return LAYERS.index(max((layer for layer in LAYERS if path.startswith(layer + "/")), key=len))


class Layers(unittest.TestCase):
    def test_no_file_includes_from_a_later_layer(self):
        includes = [
            (file.relative_to(ROOT).as_posix(), included)
            for folder in {layer.split("/")[0] for layer in LAYERS}
            for file in (ROOT / folder).rglob("*")
            if file.suffix in (".h", ".cpp", ".cu", ".cuh")
            for included in re.findall(r'#include "(.*)"', file.read_text())
        ]
        self.assertGreater(len(includes), 100)
        self.assertEqual([pair for pair in includes if layer_of(pair[1]) > layer_of(pair[0])], [])


if __name__ == "__main__":
    unittest.main()
