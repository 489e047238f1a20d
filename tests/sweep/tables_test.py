"""From a sweep's file to its table."""

import json
import re
import statistics
import unittest

from harness import ROOT, SweepTest, read_csv


class Grid(SweepTest):
    def labels(self, *words):
        rows = self.table("--table", *words, status=1)
        return [",".join(list(row.values())[: list(row).index("last_accuracy")]) for row in rows]

    def test_an_axis_collapses_for_a_method_without_it(self):
        self.write("[grid]\nmethod = ['sgd', 'der++', 'er']\nbuffer_size = [8, 4]\nalpha = [0.5, 5e-1, 1]", beta=0.3)
        expected = ["sgd,,", "derpp,8,0.5", "derpp,8,1", "derpp,4,0.5", "derpp,4,1", "er,8,", "er,4,"]
        self.assertEqual(self.labels(), expected)
        self.assertEqual(len(set(self.folders())), 3 * len(expected))

    def test_a_flag_narrows_its_axis(self):
        self.write("[grid]\nmethod = ['sgd', {name = 'mine', method = 'er'}]\nbuffer-size = [8, 4]")
        self.assertEqual(self.labels("--method=mine"), ["mine,8", "mine,4"])
        self.assertEqual(self.labels("--buffer-size=6", "--seed=5"), ["sgd,", "mine,6"])
        self.assertEqual([run["seed"] for run in self.runs()], ["5", "5"])
        self.assertEqual(self.labels("--method=lwf"), ["lwf"])

    def test_a_file_saved_on_windows_is_the_same(self):
        self.write("[grid]\nmethod = ['sgd', 'er']")
        self.file.write_bytes(b"\xef\xbb\xbf" + self.file.read_bytes().replace(b"\n", b"\r\n"))
        self.assertEqual(self.labels(), ["sgd", "er"])

    def test_a_method_with_no_published_variant_runs_as_in_its_paper(self):
        self.write("[grid]\nmethod = ['sgd', 'clue']\nvariant = ['published', 'paper']")
        self.assertEqual(self.labels(), ["sgd,paper", "clue,published", "clue,paper"])

    def test_a_dry_run_lists_runs_and_times_and_writes_nothing(self):
        self.write("seeds = [3, 4]\n[grid]\nepochs = [2, 1000000]")
        done = self.sweep("--dry-run", "--format=csv")
        runs = read_csv(done.out)
        self.assertEqual([run["seed"] for run in runs], ["3", "4", "3", "4"])
        self.assertEqual([run["time"].endswith(" s") for run in runs], [True, True, False, False])
        self.assertRegex(done.err, r"time: +about [0-9.]+ (min|h) for 4 runs")
        self.assertFalse(self.out.exists())
        self.sweep("--epochs=2")
        self.assertEqual([run["folder"] for run in self.runs()], [run["folder"] for run in runs[:2]])
        self.assertIn("for 2 runs", self.sweep("--dry-run").err)
        self.assertIn("would fail", self.sweep("--dry-run", "--stem=imagenet", "--batch-size=1", status=1).err)

    def test_a_bad_file_is_refused_with_its_line(self):
        for text, line, cause in [
            ("seeds = [0, 1\n[grid]", 2, "array"),
            ("seeds = 3", 1, "[list]"),
            ("seeds = [1,\n 1]", 2, "twice"),
            ("seeds = [-1]", 1, "at least 0"),
            ("seed = [1]", 1, "the nearest is seeds"),
            ("\nepochs = 3", 2, "belongs under [options]"),
            ("metrics = ['acc']", 1, "last_accuracy, bwt"),
            ("grid = 1", 1, "[section]"),
            ("[gird]", 1, "the nearest is grid"),
            ("[grid]\nlr = []", 2, "one value or more"),
            ("[grid]\nlr = [0.1,\n -1]", 3, "--lr must be"),
            ("[grid]\nbufer-size = [1]", 2, "the nearest is buffer-size"),
            ("[grid]\nmethod = ['sgd',\n 'dear']", 3, "not 'dear'"),
            ("[grid]\nmethod = ['sgd', 'er']\nalpha = [1]", 3, "no method here uses alpha"),
            ("[grid]\nlr = [1]\nx = [{lr = 2}]", 3, "also set by"),
            ("[grid]\nx = [{name = 'a'},\n {name = 'a', lr = 1}]", 3, "named a"),
            ("[grid]\nseed = [1]", 2, "seeds = "),
            ("[grid]\ndevice = ['cpu']", 2, "one device"),
            ("[tune]\nmethod = ['er']", 2, "cannot be tuned"),
            ("[tune]\ntest-fraction = [0.1, 0.3]", 2, "cannot be tuned"),
            ("[tune]\nlr = [1, 2]\nvalidation = 0", 3, "above 0"),
            ("[slurm]\ntime = 02:00:00", 2, "quotes"),
            ("[slurm]\narray = '1-2'", 2, "for holdfast to set"),
        ]:
            with self.subTest(text):
                self.write(text)
                error = self.sweep(status=2).err
                self.assertIn(f"{self.file}, line {line}: ", error)
                self.assertIn(cause, error)
                self.assertFalse(self.out.exists())
        self.write("", data=None)
        self.assertIn("names no data", self.sweep(status=2).err)

    def test_a_huge_grid_is_refused_before_it_is_expanded(self):
        values = list(range(1, 1001))
        axes = "\n".join(
            f"{name} = {values}" for name in ["lr", "alpha", "beta", "epochs", "width", "batch-size", "buffer-size"]
        )
        for section in ["grid", "tune"]:
            self.write(f"[{section}]\n{axes}")
            self.assertIn("the limit is 20000", self.sweep(status=2).err)


class Formats(SweepTest):
    def test_mean_and_deviation_stand_beside_the_published_values(self):
        (self.folder / "paper.csv").write_bytes(
            b"\xef\xbb\xbfmethod,buffer-size,bwt,bwt_sd\r\ner,50,1,1\r\ner,200,-42.10,0.5\r\njoint,,7,\r\n"
        )
        self.write("published = 'paper.csv'\n[grid]\nmethod = ['er', 'joint']", epochs=25)
        er, joint = self.table()
        for metric in ["last_accuracy", "average_forgetting", "bwt", "forgetting"]:
            values = [100 * json.loads((run / "results.json").read_text())[metric] for run in self.folders()[:3]]
            self.assertGreater(statistics.stdev(values), 0)
            self.assertEqual(er[metric], f"{statistics.mean(values):.2f}")
            self.assertEqual(er[metric + "_sd"], f"{statistics.stdev(values):.2f}")
        self.assertEqual((er["published_bwt"], er["published_bwt_sd"], er["seeds"]), ("-42.10", "0.5", "3"))
        self.assertEqual((joint["bwt"], joint["published_bwt"]), ("", "7"))

        for name, ending, pattern in [
            ("text", "txt", "{} ± {} +-42.10 ± 0.5"),
            ("markdown", "md", r"{} ± {} \| +-42.10 ± 0.5 \|"),
            ("latex", "tex", r"\${} \\pm {}\$ & +\$-42.10 \\pm 0.5\$ &"),
        ]:
            printed = self.sweep("--table", "--format", name).out
            self.assertRegex(printed, pattern.format(er["bwt"], er["bwt_sd"]))
            self.assertEqual(printed, (self.out / f"my table.{ending}").read_text())

    def test_scores_have_their_margins_also_where_the_first_release_recorded_none(self):
        self.write("seeds = [0]\nmetrics = ['last_accuracy', 'forward_transfer', 'forgetting']", lr=1e-9)
        (row,), (run,) = self.table(), self.folders()
        results = json.loads((run / "results.json").read_text())
        expected = [*results["last_accuracy_interval"], results["forward_transfer"]]
        names = ["last_accuracy_low", "last_accuracy_high", "forward_transfer"]
        for name, value in zip(names, expected, strict=True):
            self.assertAlmostEqual(float(row[name]), 100 * value, delta=0.0051)
        self.assertEqual(
            (int(row["test_images"]), row["caution"]), (sum(results["test_counts"]), "1 no better than chance")
        )
        self.assertRegex(self.sweep("--table").out, "95% interval .* relative forgetting")

        old = {
            name: self.outcome(run)[name] for name in ["last_accuracy", "bwt", "forgetting", "parameters", "seconds"]
        }
        (run / "outcome.json").write_text(json.dumps(old))
        self.assertEqual(self.table("--table"), [row])
        (run / "outcome.json").write_text(json.dumps(old | {"last_accuracy": 99}))  # as if `learn` had gone on
        (row,) = self.table("--table")
        self.assertEqual([row[name] for name in ["last_accuracy", *names]], ["99.00", "", "", ""])

    def test_a_choice_between_equals_is_called_noise(self):
        self.write("seeds = [0]\n[tune]\nlr = [1e-9, 2e-9]\nvalidation = 0.5")
        self.assertIn("chosen within the noise", self.table()[0]["caution"])

    def test_bad_published_values_are_refused_with_their_line(self):
        self.write("published = 'paper.csv'")
        for text, cause in [
            ("metod,bwt\n", "line 1: the column"),
            ("bwt\n\n=1+1\n", "line 3"),
            ("bwt\n1,2\n", "line 2"),
        ]:
            (self.folder / "paper.csv").write_text(text)
            self.assertIn(cause, self.sweep(status=2).err)

    def test_the_table_does_not_replace_the_published_values(self):
        (self.folder / "my table.csv").write_text("bwt\n1\n")
        self.write("published = 'my table.csv'\nout = '.'")
        self.sweep(status=2)
        self.assertEqual((self.folder / "my table.csv").read_text(), "bwt\n1\n")

    def test_names_stay_text(self):
        name = '=a|b, "c" <i>&_%$#{}\\~^*[é\n\x1b'
        self.write(f"[grid]\ncase = [{{name = {json.dumps(name)}}}]")
        printed = {
            form: self.sweep("--table", "--format", form, status=1).out for form in ["text", "markdown", "csv", "latex"]
        }
        self.assertIn(name[:-2] + "??", printed["text"])
        self.assertEqual(read_csv(printed["csv"])[0]["case"], "'" + name[:-2] + "??")
        self.assertIn(r'| =a\|b, "c" \<i\>\&\_%\$#{}\\\~^\*\[é?? |', printed["markdown"])
        self.assertIn(
            r'=a\textbar{}b, "c" \textless{}i\textgreater{}\&\_\%\$\#\{\}\textbackslash{}\textasciitilde{}'
            r"\textasciicircum{}{*}{[}é?? &",
            printed["latex"],
        )


class Examples(SweepTest):
    def test_each_expands_to_valid_runs_and_shows_all_its_published_values(self):
        rows_in = {
            "dare-table-1": 40,
            "dare-table-2": 10,
            "dare-table-3": 4,
            "dare-table-4": 38,
            "clue-table-1": 27,
            "clue-table-2": 15,
            "clue-figure-5": 21,
        }
        files = list((ROOT / "examples/sweeps").glob("*.toml"))
        self.assertEqual({file.stem for file in files}, set(rows_in))
        for self.file in files:
            with self.subTest(self.file.name):
                done = self.sweep("--table", "--format=csv", status=1)  # a bad option would give 2
                rows = read_csv(done.out)
                self.assertEqual(len(rows), rows_in[self.file.stem])
                failures = re.findall("^failed: .*", done.err, re.MULTILINE)
                self.assertEqual({"holdfast get" in failure for failure in failures}, {True})
                if "table" in self.file.name:
                    published = read_csv(self.file.with_suffix(".csv").read_text().partition("\n")[2])
                    self.assertCountEqual(
                        [row["published_last_accuracy"] for row in rows], [line["last_accuracy"] for line in published]
                    )

    def test_the_manual_s_files_are_valid(self):
        blocks = re.findall("```toml\n(.*?)```", (ROOT / "docs/sweeps.md").read_text(), re.DOTALL)
        self.assertGreater(len(blocks), 3)
        for block in blocks:
            self.file.write_text(block)
            self.sweep("--table", "--data=demo", status=1)


if __name__ == "__main__":
    unittest.main()
