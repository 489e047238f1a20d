"""The numbers that `holdfast report` puts in its page. tests/interop/report_test.py opens that in a browser."""

import json
import math
import re
import signal
import statistics
import unittest

from cli_test import TINY
from made_up_runs import MATRIX, write_long_runs, write_run
from resume_test import GoingOn


def rows_of(group, name):
    measure = group["measures"][name]
    return [dict(zip(measure["columns"], row, strict=False)) for row in measure["rows"]]


def values_of(group, name):
    return [row["value"] for row in rows_of(group, name)]


class ReportTest(GoingOn):
    def groups(self, *places):
        return self.page_data(*places)["groups"]

    def page_data(self, *places):
        self.page = self.folder / "pages/report.html"
        self.assertEqual(self.succeed("report", *places, "--out", self.page).stdout, f"{self.page}\n")
        return json.loads(re.search(r'type="application/json">(.*?)</script', self.page.read_text())[1])


class Numbers(ReportTest):
    def test_scores_of_one_run(self):
        (group,) = self.groups(write_run(self.out))
        self.assertEqual(values_of(group, "accuracy"), [cell for row in MATRIX for cell in row])
        self.assertEqual(values_of(group, "last_accuracy"), [0.65])
        self.assertEqual(values_of(group, "bwt"), [-0.3])
        self.assertEqual(values_of(group, "lost"), [0.5, 0.1])
        self.assertEqual(values_of(group, "fall"), [0.1, 0.4, 0.1])
        self.assertEqual(values_of(group, "overall"), [0.28333, 0.51667, 0.74167])  # 170, 310 and 445 of 600
        self.assertEqual(values_of(group, "average_forgetting"), [0.3])
        self.assertEqual(values_of(group, "forward_transfer"), [-0.3])  # 0.1 and 0.3, where chance is 0.5
        self.assertEqual(values_of(group, "average_incremental_accuracy"), [0.76667])
        self.assertEqual((group["test_counts"], group["test_pictures"]), ([100, 200, 300], 600))
        self.assertEqual(group["intervals"][0][0], {"low": 0.82563, "high": 0.94477})  # Wilson's, for 90 of 100

    def test_a_loss_counts_from_the_peak(self):
        (group,) = self.groups(write_run(self.out, matrix=[[0.5, 0, 0], [0.67, 0.9, 0], [0.56, 0.9, 0.9]]))
        scores = [values_of(group, name) for name in ("lost", "average_forgetting", "forgetting")]
        self.assertEqual(scores, [[0.11, 0], [0.055], [0]])

    def test_a_domain_that_was_learnt_again_has_one_column(self):
        matrix = [[0.6, 0.1], [0.5, 0.8], [0.9, 0.7], [0.75, 0.7]]
        lessons = {"lesson_of_domain": [0, 1], "lessons": [[0], [1], [0], [1]]}
        (group,) = self.groups(write_run(self.out / "a", matrix=matrix, **lessons))
        self.assertEqual(group["lessons"], ["d0", "d1", "d0 again", "d1 again"])
        self.assertEqual([values_of(group, name) for name in ("lost", "fall")], [[0.15], [0.1, 0.1, 0.15]])
        self.assertEqual([row[0] is not None for row in group["intervals"]], [False, False, True, True])
        (group,) = self.groups(write_run(self.out / "b", matrix=[*matrix[:3], [None, None]], **lessons))
        self.assertEqual((group["label"], values_of(group, "last_accuracy")), ("er, unfinished", [0.8]))

    def test_no_run_wins_within_the_noise_of_its_test_pictures_or_its_seeds(self):
        for case, (count, first, second, expected) in enumerate(
            [
                (30, [0.8], [0.7], [0, 1]),
                (3000, [0.8], [0.7], [0]),
                (3000, [0.7, 0.8, 0.9], [0.7, 0.7, 0.7], [0, 1]),
                (3000, [0.69, 0.7, 0.71], [0.79, 0.8, 0.81], [1]),
                (30, [0.8] * 9, [0.7] * 9, [0, 1]),
            ]
        ):
            for method, accuracies in (("der", first), ("er", second)):
                for seed, accuracy in enumerate(accuracies):
                    folder = self.out / f"{case}/{method}{seed}"
                    write_run(folder, method, [[accuracy]], options={"seed": seed}, test_counts=[count])
            self.assertEqual(self.page_data(self.out / str(case))["contenders"], expected, case)
        interval = self.groups(self.out / "2")[0]["last_interval"]
        self.assertAlmostEqual(0.8 - interval["low"], 4.303 * 0.1 / math.sqrt(3), 2)

    def test_chance_and_a_hidden_drop_are_said_plainly(self):
        def notes(name, matrix, **more):
            return self.groups(write_run(self.out / name, matrix=matrix, **more))[0]["notes"]

        self.assertEqual(notes("fine", [[0.7, 0.5], [0.7, 0.9]]), [])
        self.assertRegex(notes("guessing", [[0.55]])[0], r"no better than chance \(50.0%\)")
        largest_class = {"recall": [[1, 0]], "class_test_counts": [[90, 10]]}
        self.assertIn("no better than chance", notes("lazy", [[0.9]], **largest_class)[0])
        self.assertEqual(
            notes("hidden", [[0.67, 0.5], [0.56, 1]], test_counts=[1000, 4]),
            ["Learning d1 lowered the earlier domain d0 from 67.0% to 56.0%. The mean over all domains hides this."],
        )
        self.assertIn("may be noise", notes("few", [[0.9, 0.5], [0.8, 0.8]], test_counts=[20, 20])[0])
        gone = {"test_counts": [0, 100], "unscored": ["its images are gone", None]}
        self.assertEqual(notes("gone", [[0.9, 0.5], [None, 0.9]], **gone), ["d0 is not scored: its images are gone."])

    def test_seeds_become_mean_and_spread(self):
        accuracies = [0.5, 0.6, 0.85]
        for seed, accuracy in enumerate(accuracies):
            run = write_run(self.out / str(seed), matrix=[[accuracy]], options={"seed": seed, "threads": seed})
            (run / "analysis").mkdir()
            (run / "analysis/confusion.csv").write_text(
                f"lesson,domain,label,predicted,pictures\n0,0,0,{seed // 2},6\n"
            )
        (group,) = self.groups(self.out, self.out / "1/")
        (row,) = rows_of(group, "last_accuracy")
        self.assertEqual((group["label"], len(group["runs"]), row["value"]), ("er", 3, 0.65))
        self.assertAlmostEqual(row["spread"], statistics.stdev(accuracies), 4)
        self.assertEqual(values_of(group, "confusion"), [4, 2])

    def test_groups_are_named_by_what_differs(self):
        cases = [
            ("er", {"buffer-size": 50, "alpha": 0.1}, "er, buffer-size 50, alpha 0.1", "er"),
            ("er", {"buffer-size": 200, "alpha": 0.3}, "er, buffer-size 200, alpha 0.3", "er"),
            ("der", {"buffer-size": 50, "lr": 0.1}, "der, lr 0.1", "der, lr 0.1"),
            ("der", {"buffer-size": 50, "lr": 0.2}, "der, lr 0.2", "der, lr 0.2"),
            ("sgd", {"threads": 1}, "sgd (4)", "sgd"),
            ("sgd", {"threads": 2}, "sgd (5)", "sgd"),
        ]
        for i, (method, options, _, _) in enumerate(cases):
            write_run(self.out / str(i), method, options=options)
        names = [(group["label"], group["buffer_series"]) for group in self.groups(self.out)]
        self.assertEqual(names, [case[2:] for case in cases])

    def test_a_long_curve_keeps_its_spikes(self):
        losses = [1.0] * 48_000
        losses[20_017], losses[40_001], losses[-1] = 101, -7, "nan"
        (group,) = self.groups(write_run(self.out, losses=losses))
        rows = rows_of(group, "loss")
        self.assertEqual(len(rows), 480)
        self.assertEqual(
            [row for row in rows if row["low"] != row["high"]],
            [{"at": 1.25625, "value": 2, "low": 1, "high": 101}, {"at": 2.50625, "value": 0.92, "low": -7, "high": 1}],
        )

    def test_twenty_long_runs_make_a_small_page(self):
        write_long_runs(self.out, steps=4000)  # past 480, more steps add no points
        self.assertEqual({len(values_of(group, "drift")) for group in self.groups(self.out)}, {480})
        self.assertLess(self.page.stat().st_size, 3e6)


class Sharing(ReportTest):
    def test_pictures_and_their_attention_maps_are_there_only_when_asked_for(self):
        self.train("--analyze", "--epochs", 1)
        pictures = {
            json.loads(line)["picture"] for line in (self.out / "analysis/examples.jsonl").read_text().splitlines()
        }
        self.assertIn("--pictures", self.succeed("report", self.out).stderr)
        plain = self.page_data(self.out)
        self.assertEqual([picture for picture in pictures if picture in self.page.read_text()], [])
        self.assertEqual(plain["groups"][0]["examples"][0].keys(), {"lesson", "domain", "label", "predicted", "logits"})
        self.assertEqual(set(self.page_data(self.out, "--pictures")["pictures"]), pictures)

    def test_paths_are_cut_to_what_tells_them_apart(self):
        for site in ("north", "south"):
            options = {
                "data": f"/secret/{site}/cameras/",
                "init": "/secret/start.safetensors",
                "image-root": "/secret/all",
            }
            write_run(self.out / site / "run", options=options)
        groups = self.groups(self.out)
        self.assertEqual([group["label"] for group in groups], ["er, data north/cameras", "er, data south/cameras"])
        self.assertEqual([group["runs"][0]["folder"] for group in groups], ["north/run", "south/run"])
        for hidden in ("secret", self.folder.name):
            self.assertNotIn(hidden, json.dumps(groups))


class Folders(ReportTest):
    def test_nulls_and_joint_runs(self):
        gaps = write_run(self.out / "gaps", matrix=[[0.9, None], [None, 0.5]])
        joint = write_run(self.out / "joint", "joint", matrix=[[0.5, 0.7]])
        gaps, joint = self.groups(gaps, joint)
        self.assertEqual(
            [values_of(gaps, name) for name in ("accuracy", "last_accuracy", "lost")], [[0.9, 0.5], [], []]
        )
        self.assertEqual((joint["lessons"], values_of(joint, "last_accuracy")), (["all domains"], [0.6]))

    def test_runs_stopped_in_their_first_domain_or_in_learn(self):
        self.stop_early("--domains", "d0", "--analyze", "--epochs", 100)
        (group,) = self.groups(self.out)
        self.assertEqual((group["label"], group["lessons_learnt"]), ("dare++, unfinished", 0))
        self.assertLess(rows_of(group, "loss")[-1]["at"], 1)
        self.succeed("resume", self.out)
        process = self.start("learn", self.out, "--data", TINY, "--domains", "d1", "--epochs", 1000)
        process.send_signal(signal.SIGTERM)
        process.wait(timeout=60)
        (group,) = self.groups(self.out)
        self.assertEqual((group["domains"], group["lessons_learnt"]), (["d0", "d1"], 1))

    def test_logs_that_were_saved_again_or_are_being_written(self):
        clean = self.groups(write_run(self.out))
        steps = self.out / "steps.csv"
        steps.write_bytes(b"\xef\xbb\xbf" + steps.read_bytes().replace(b"\n", b"\r\n") + b"3,2,0,train,1e")
        self.assertEqual(self.groups(self.out), clean)
        steps.unlink()
        self.assertEqual(values_of(self.groups(self.out)[0], "loss"), [])

    def test_damage_is_named(self):
        self.assert_fails(["report", self.out], 1, self.out, "does not exist")
        self.assert_fails(["report", TINY], 1, TINY, "not a run")
        for i, damage in enumerate(
            [
                {"accuracy_matrix": [[1], [1]]},
                {"lesson_of_domain": [0, 5, 1]},
                {"domains": []},
                {"lessons": [[0], [2], [1]]},
                {"lessons": [[0], [], [1, 2]]},
            ]
        ):
            self.assert_fails(["report", write_run(self.folder / str(i), **damage)], 1, "results.json is damaged")
        self.assert_fails(["report", write_run(self.folder / "newer", format=2)], 1, "newer format")
        self.assert_fails(["report", write_run(self.out, losses=[1, "one"])], 1, "steps.csv, line 3", "loss")
        self.assertFalse((self.out / "report.html").exists())

    def test_only_a_report_is_overwritten(self):
        run = write_run(self.out / "a")
        self.assertEqual(self.succeed("report", self.out).stdout, f"{self.out}/report.html\n")
        self.succeed("report", *self.out.iterdir(), "--out", self.out / "report.html")
        before = (run / "results.json").read_bytes()
        for taken in (run / "results.json", run):
            self.assert_fails(["report", run, "--out", taken], 2, taken, "not a report")
        self.assertEqual((run / "results.json").read_bytes(), before)


if __name__ == "__main__":
    unittest.main()
