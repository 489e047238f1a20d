"""`holdfast data check` and `holdfast data view`, from outside. $HOLDFAST is the program."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

USER_FILES = Path(__file__).parents[1] / "user-files"


def data(*words: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run([os.environ["HOLDFAST"], "data", *map(str, words)], capture_output=True, text=True)


class DataCommands(unittest.TestCase):
    def setUp(self) -> None:
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.root = self.scratch / "set"
        for index in range(4):
            self.add(f'day/say "cat"/{index}.ppm', b"P6 1 1 255\n" + bytes([index, 20, 30]))

    def add(self, name: str, content: bytes) -> None:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(content)

    def test_json_has_every_sample_under_the_flags_and_the_runs_classes(self) -> None:
        results = json.loads((Path(__file__).parents[1] / "formats/2/run/results.json").read_text())
        (self.scratch / "results.json").write_text(json.dumps(results | {"classes": ["ant", 'say "cat"']}))
        done = data("check", self.root, "--json", "--run", self.scratch, "--hold-back=order", "--test-fraction=0.5")
        self.assertEqual(done.returncode, 0, done.stderr)
        samples = [
            {"path": f'{self.root}/day/say "cat"/{index}.ppm', "domain": "day", "class": 'say "cat"', "label": 1}
            | {"split": split, "mean": [index, 20, 30]}
            for index, split in enumerate(["train", "train", "test", "test"])
        ]
        report = {"domains": ["day"], "classes": ["ant", 'say "cat"'], "errors": [], "samples": samples}
        self.assertEqual(json.loads(done.stdout), report)

    def test_errors_come_with_the_table_and_a_failing_status(self) -> None:
        self.add("day/dog/empty.png", b"")
        done = data("check", self.root)
        self.assertEqual(done.returncode, 1)
        self.assertIn("empty.png: the file is empty", done.stderr)
        self.assertRegex(done.stdout, r'say "cat" +3 / 1')
        self.assertEqual(data("check", self.root, "--skip-damaged", "on").returncode, 0)

    def test_a_run_without_classes_is_named(self) -> None:
        (self.scratch / "results.json").write_text("{}")
        done = data("check", self.root, "--run", self.scratch)
        self.assertEqual(done.returncode, 1)
        self.assertIn("results.json is damaged", done.stderr)

    def test_view_writes_the_upright_picture_at_its_own_or_the_given_size(self) -> None:
        out = self.scratch / "seen.ppm"
        expected = json.loads((USER_FILES / "expected.json").read_text())
        case = next(image for image in expected["images"] if image["file"] == "images/png_exif_6.png")
        for key, flags in (("decoded", []), ("resized", ["--image-size", case["resized"]["width"]])):
            self.assertEqual(data("view", USER_FILES / case["file"], out, *flags).returncode, 0)
            self.assertEqual(out.read_bytes(), (USER_FILES / case[key]["pixels"]).read_bytes())

    def test_view_never_overwrites_a_photograph_or_its_input(self) -> None:
        self.add("other.jpg", b"kept")
        picture = self.root / 'day/say "cat"/0.ppm'
        for out in (self.root / "other.jpg", picture):
            before = out.read_bytes()
            self.assertEqual(data("view", picture, out, "--image-size", 4).returncode, 2)
            self.assertEqual(out.read_bytes(), before)


if __name__ == "__main__":
    unittest.main()
