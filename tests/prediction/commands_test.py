"""`predict` on folders and in each of its formats, and what `export` will and will not replace."""

import csv
import io
import json
import math
import shutil
import unittest

from cli_test import PICTURE, TINY, ProgramTest, read_model, write_model


class Commands(ProgramTest):
    def setUp(self):
        super().setUp()
        self.train("--method", "sgd")
        self.pictures = self.folder / "pictures"

    def place(self, *names):
        for name in names:
            (self.pictures / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(PICTURE, self.pictures / name)

    def predict(self, *words):
        return self.succeed("predict", self.out, *words, "--threads", 1).stdout

    def test_a_folder_gives_its_pictures_in_natural_order_without_clutter(self):
        wanted = ["a.PNG", "day2/2.png", "day2/10.png", "day2/deeper/0.jpg", "day10/1.png", "z.png"]
        self.place(*wanted, ".hidden.png", "__MACOSX/a.png", "day2/._2.png", "day2/notes.txt")
        (self.pictures / "day10/loop").symlink_to(self.pictures)
        files = [line.split("\t")[0] for line in self.predict(PICTURE, f"{self.pictures}/").splitlines()]
        self.assertEqual(files, [str(PICTURE), *(f"{self.pictures}/{name}" for name in wanted)])

    def test_a_folder_without_pictures_is_an_error_and_the_rest_is_done(self):
        self.pictures.mkdir()
        done = self.assert_fails(["predict", self.out, self.pictures, PICTURE], 1, "no images", self.pictures)
        self.assertEqual(len(done.stdout.splitlines()), 1)

    def test_each_of_many_files_keeps_its_own_logits_around_damaged_ones(self):
        sources = sorted(TINY.glob("d0/test/*/*.png"))
        alone = [json.loads(self.predict(source, "--json"))["logits"] for source in sources]
        self.pictures.mkdir()
        for i in range(1100):
            (self.pictures / f"{i}.png").write_bytes(sources[i % 8].read_bytes() if i % 341 else b"")
        done = self.attempt("predict", self.out, self.pictures, "--json", "--threads", 2)
        self.assertEqual((done.returncode, done.stderr.count("holdfast: ")), (1, 4))
        good = [i for i in range(1100) if i % 341]
        for i, row in zip(good, map(json.loads, done.stdout.splitlines()), strict=True):
            self.assertEqual(row["file"], f"{self.pictures}/{i}.png")
            self.assertLess(math.dist(row["logits"], alone[i % 8]), 1e-4)

    def test_every_format_ranks_the_same_classes(self):
        self.assertEqual(list(json.loads(self.predict(PICTURE, "--json"))), ["file", "class", "probability", "logits"])
        row = json.loads(self.predict(PICTURE, "--json", "--top", 9))
        total = sum(map(math.exp, row["logits"]))
        ranked = sorted(((math.exp(logit) / total, f"c{i}") for i, logit in enumerate(row["logits"])), reverse=True)
        for guess, (probability, name) in zip(row["top"], ranked, strict=True):
            self.assertEqual(guess["class"], name)
            self.assertAlmostEqual(guess["probability"], probability)

        (first, first_name), (second, second_name) = ranked[:2]
        text = f"{PICTURE}\t{first_name}\t{first:.3f}\t{second_name}\t{second:.3f}\n"
        self.assertEqual(self.predict(PICTURE, "--top", 2), text)
        table = ["file,class,probability,class_2,probability_2"]
        table.append(f"{PICTURE},{first_name},{first:.6f},{second_name},{second:.6f}")
        self.assertEqual(self.predict(PICTURE, "--top", 2, "--csv").splitlines(), table)
        self.assert_fails(["predict", self.out, PICTURE, "--top", 0], 2, "--top")
        self.assert_fails(["predict", self.out, PICTURE, "--csv", "--json"], 2, "not both")

    def test_names_stay_text_in_a_spreadsheet(self):
        model = self.out / "model.safetensors"
        header, data = read_model(model)
        classes = ["=1+1", " @sum(A1)", '-2,"x"', "\t+3"]
        header["__metadata__"]["classes"] = json.dumps(classes)
        del header["__metadata__"]["holdfast_checksum"]
        write_model(model, header, data)
        name = 'a, "b"\n;=c.png'
        self.place(name)
        names, row = csv.reader(io.StringIO(self.predict(self.pictures, "--csv", "--top", 9)))
        self.assertEqual((len(names), row[0]), (9, f"{self.pictures}/{name}"))
        self.assertCountEqual(row[1::2], ["'" + name for name in classes])

    def test_every_command_refuses_a_changed_model_until_its_checksum_is_left_out(self):
        model = self.out / "model.safetensors"
        header, data = read_model(model)
        changed = bytes([data[0] ^ 1]) + data[1:]
        commands = [["predict", model, PICTURE], ["eval", self.out, "--data", TINY], ["export", self.out]]
        commands.append(self.train_words("--init", self.out, "--out", self.folder / "next"))
        write_model(model, header, changed)
        for words in commands:
            self.assert_fails(words, 1, model, "is damaged", "without the metadata key holdfast_checksum")
        del header["__metadata__"]["holdfast_checksum"]
        write_model(model, header, changed)
        for words in commands:
            self.succeed(*words)

    def test_export_replaces_only_an_export(self):
        exported, model = self.out / "model.onnx", self.out / "model.safetensors"
        self.succeed("export", self.out, "--format", "onnx")
        whole = exported.read_bytes()
        exported.write_bytes(whole[:100])
        self.succeed("export", model)
        self.assertEqual(exported.read_bytes(), whole)

        weights = model.read_bytes()
        for other in (model, self.folder):
            self.assert_fails(["export", self.out, "--out", other], 2, other, "exists")
        self.assertEqual(model.read_bytes(), weights)
        self.assert_fails(["export", self.out, "--out", self.folder / "absent/a.onnx"], 1, "cannot write")
        self.assert_fails(["export", self.out, "--format", "tflite"], 2, "onnx")


if __name__ == "__main__":
    unittest.main()
