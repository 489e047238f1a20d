"""Each layer of the code includes only itself and those before it, and only the models know a network's layers."""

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


def sources():
    for folder in sorted({layer.split("/")[0] for layer in LAYERS}):
        for file in (ROOT / folder).rglob("*"):
            if file.suffix in (".h", ".cpp", ".cu", ".cuh"):
                yield file.relative_to(ROOT).as_posix(), file.read_text()


class Layers(unittest.TestCase):
    def test_no_file_includes_from_a_later_layer(self):
        includes = [(path, included) for path, text in sources() for included in re.findall(r'#include "(.*)"', text)]
        self.assertGreater(len(includes), 100)
        self.assertEqual([pair for pair in includes if layer_of(pair[1]) > layer_of(pair[0])], [])

    def test_nothing_outside_the_models_names_a_layer_of_a_network(self):
        name = re.compile(
            r'"[^"\n]*\b(fc2?|conv\d|bn\d|layer\d|downsample|blocks\.|patch_embed|cls_token|running_(mean|var))\b[^"\n]*"'
            r"|\bstages\[\d\]\.shape|\bResNet\b(?![-s'])"
        )
        naming = {path for path, text in sources() if name.search(re.sub(r"//.*", "", text))}
        self.assertIn("engine/models/resnet.cpp", naming)
        self.assertEqual([path for path in naming if not path.startswith("engine/models/")], [])


if __name__ == "__main__":
    unittest.main()
