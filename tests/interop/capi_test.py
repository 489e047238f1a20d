"""libholdfast through ctypes, against the command line and PyTorch. Needs numpy, pillow and torch."""

import ctypes as c
import json
import os
import subprocess
import sys
import tempfile
import unittest
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image

ROOT = Path(__file__).parent.parent.parent
TINY = ROOT / "tests/golden/tiny"
os.environ["HOLDFAST_LIBRARY"] = str(Path(os.environ["HOLDFAST_BUILD"], "libholdfast.so").absolute())
sys.path += [str(ROOT / "examples/embedding"), str(ROOT / "bench")]

import holdfast_torch  # noqa: E402
from holdfast_torch import check, library  # noqa: E402

from peer.loss_forms import definition  # noqa: E402

RGB, ENCODED, CANCELLED = 1, 4, 7
ON_CPU = {"device": "cpu", "threads": 1, "precision": "fp32"}
SMALL = {**ON_CPU, "width": 8, "epochs": 3, "batch-size": 8}
Progress = c.CFUNCTYPE(c.c_int, c.c_void_p, c.c_void_p)


def struct(**fields):
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


Picture = struct(
    format=c.c_int32, data=c.c_char_p, size=c.c_size_t, width=c.c_int32, height=c.c_int32, row=c.c_int64, step=c.c_int32
)
Samples = struct(pictures=c.POINTER(Picture), labels=c.POINTER(c.c_int32), count=c.c_int64)
Domain = struct(name=c.c_char_p, classes=c.POINTER(c.c_char_p), class_count=c.c_int32, train=Samples, test=Samples)


def array(kind, items):
    return (kind * len(items))(*items)


def options(named):
    return array(c.c_char_p, [str(word).encode() for pair in named.items() for word in pair] + [None])


def flags(named):
    return [word for name, value in named.items() for word in (f"--{name}", value)]


def as_pixels(file):
    with Image.open(file) as picture:
        return Picture(RGB, picture.convert("RGB").tobytes(), 0, *picture.size)


def as_encoded(file):
    return Picture(ENCODED, file.read_bytes(), file.stat().st_size)


def domain(name, read=as_pixels):
    classes = sorted(folder.name for folder in (TINY / name / "train").iterdir())

    def samples(split):
        files = sorted((TINY / name / split).glob("*/*.png"), key=lambda file: (file.parent.name, int(file.stem)))
        labels = [classes.index(file.parent.name) for file in files]
        return Samples(array(Picture, [read(file) for file in files]), array(c.c_int32, labels), len(files))

    names = array(c.c_char_p, [name.encode() for name in classes])
    return Domain(name.encode(), names, len(classes), samples("train"), samples("test"))


def holdfast(*words):
    done = subprocess.run([os.environ["HOLDFAST"], *map(str, words)], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


class AgainstTheCommandLine(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        os.environ["HOLDFAST_CACHE"] = str(self.folder / "cache")

    def open(self, kind, how, *arguments):
        handle = c.c_void_p()
        check(getattr(library, f"holdfast_{kind}_{how}")(*arguments, c.byref(handle)))
        self.addCleanup(getattr(library, f"holdfast_{kind}_destroy"), handle)
        return handle

    def train(self, name, named, domains="d0,d1,d2"):
        holdfast("train", "--data", TINY, "--domains", domains, "--out", self.folder / name, *flags(named))
        return self.folder / name

    def learn(self, learner, *domains):
        check(library.holdfast_learn(learner, array(Domain, domains), len(domains), None, None, None))

    def save(self, learner, name):
        check(library.holdfast_learner_save(learner, bytes(self.folder / name)))
        return self.folder / name

    def assert_same_run(self, found, expected):
        for name in ("steps.csv", "model.safetensors"):
            self.assertTrue((found / name).read_bytes() == (expected / name).read_bytes(), name)

    def last_row(self, run):
        return json.loads((run / "results.json").read_text())["accuracy_matrix"][-1]

    def test_a_domain_at_a_time_gives_the_same_bits(self):
        cases = {
            "dare": ({}, as_pixels),
            "clue": ({"image-size": "12x10"}, as_pixels),
            "cls-er": ({"threads": 2, "seed": 5}, as_encoded),
            "online-ewc": ({"precision": "bf16", "momentum": 0.5, "augment": "jitter"}, as_pixels),
        }
        for method, (more, read) in cases.items():
            with self.subTest(method):
                named = {**SMALL, "method": method, **more}
                learner = self.open("learner", "create", options(named))
                for name in ("d0", "d1", "d2"):
                    self.learn(learner, domain(name, read))
                self.assert_same_run(self.save(learner, f"c-{method}"), self.train(method, named))

    def test_each_goes_on_from_the_others_run(self):
        whole, run = self.train("whole", SMALL), self.train("run", SMALL, "d0")
        learner = self.open("learner", "load", bytes(run), None)
        self.learn(learner, domain("d1"))
        self.save(learner, "run")
        self.assertNotIn(None, self.last_row(run))  # d0 was scored on its files
        holdfast("learn", run, "--data", TINY, "--domains", "d2", "--old-data", TINY)
        self.assert_same_run(run, whole)
        self.assertEqual(self.last_row(run), self.last_row(whole))

    def test_resume_finishes_what_a_callback_saved(self):
        learner = self.open("learner", "create", options(SMALL))
        self.learn(learner, domain("d0"))

        @Progress
        def save_and_cancel(progress, user):
            self.save(learner, "run")
            return 1

        rest = array(Domain, [domain("d1"), domain("d2")])
        self.assertEqual(library.holdfast_learn(learner, rest, 2, None, save_and_cancel, None), CANCELLED)
        holdfast("resume", self.folder / "run", "--data", TINY)
        self.assert_same_run(self.folder / "run", self.train("whole", SMALL))

    def test_logits_are_the_same(self):
        run = self.train("run", {**SMALL, "normalize": "cifar"}, "d0")
        users = ROOT / "tests/user-files"
        plain = [*sorted(TINY.glob("d1/test/*/*.png")), *sorted((users / "resize").iterdir())]
        others = [users / "images" / name for name in ("jpeg_exif_6.jpg", "png_rgba.png", "gif_still.gif")]
        lines = holdfast("predict", run, *plain, *plain, *others, "--json", *flags(ON_CPU)).splitlines()
        expected = [json.loads(line) for line in lines]

        pictures = [*map(as_pixels, plain), *map(as_encoded, plain + others)]
        logits = np.full((len(pictures), 4), np.nan, np.float32)
        guesses = np.zeros(len(pictures), [("label", np.int32), ("probability", np.float32)])
        predictor = self.open("predictor", "open", bytes(run), options(ON_CPU))
        count = c.c_int64(len(pictures))
        check(library.holdfast_predict(predictor, array(Picture, pictures), count, guesses.ctypes, logits.ctypes))
        np.testing.assert_array_equal(logits, np.float32([line["logits"] for line in expected]))
        self.assertEqual([f"c{label}" for label in guesses["label"]], [line["class"] for line in expected])
        np.testing.assert_allclose(guesses["probability"], [line["probability"] for line in expected], rtol=1e-6)


class AgainstPyTorch(unittest.TestCase):
    def test_losses_and_gradients(self):
        torch.manual_seed(0)
        losses = {
            "supcon": partial(holdfast_torch.contrastive, temperature=0.3),
            "discrepancy": holdfast_torch.discrepancy,
            "logit-kl": partial(holdfast_torch.kl, temperature=0.3),
            "logit-mse": holdfast_torch.mse,
        }
        # bf16 rounds a gradient twice, to 8 bits: when it is written, and when it is scaled.
        for dtype, tolerance in ((torch.float32, 2e-5), (torch.bfloat16, 2**-7)):
            for rows, columns in ((2, 3), (33, 10), (300, 21)):
                for name, fused in losses.items():
                    with self.subTest(name, dtype=dtype, rows=rows):
                        z, other = (torch.randn(columns, rows).to(dtype).T for _ in range(2))  # not contiguous
                        other = torch.randint(5, (rows,)) if name == "supcon" else other
                        self.compare(name, fused, z, other, tolerance)

    def compare(self, name, fused, z, other, tolerance):
        def loss_and_gradients(loss, dtype):
            inputs = [x.to(dtype if x.is_floating_point() else x.dtype).detach() for x in (z, other)]
            leaves = [x.requires_grad_() for x in inputs[: 2 if name == "discrepancy" else 1]]
            value = loss(*inputs)
            return [x.detach().double() for x in (value, *torch.autograd.grad(3 * value, leaves))]

        found, expected = loss_and_gradients(fused, z.dtype), loss_and_gradients(definition(name, 0.3), torch.float64)
        torch.testing.assert_close(found[0], expected[0], rtol=2e-5, atol=1e-7)
        for ours, theirs in zip(found[1:], expected[1:], strict=True):
            torch.testing.assert_close(ours, theirs, rtol=0, atol=tolerance * theirs.abs().max().item() + 1e-9)

    def test_errors_become_exceptions(self):
        z = torch.zeros(4, 3)
        self.assertRaisesRegex(RuntimeError, "temperature", holdfast_torch.kl, z, z, 0)
        self.assertRaises(ValueError, holdfast_torch.mse, z, z[:3])
        self.assertRaises(ValueError, holdfast_torch.mse, z.double(), z.double())


if __name__ == "__main__":
    unittest.main()
