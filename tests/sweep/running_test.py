"""A sweep's runs: their bits, and what happens when they are killed, fail, or change."""

import contextlib
import json
import os
import re
import shutil
import signal
import unittest
from pathlib import Path

from harness import (
    PROGRAM,
    ROOT,
    SMALL,
    TINY,
    TWELVE_RUNS,
    SweepTest,
    await_true,
    bits_of,
    flip_mark,
    held_back,
    is_finished,
    is_in_last_domain,
)

ENDLESS = 100000  # epochs


def has_begun(run):
    return (run / "checkpoint.safetensors").exists()


def workers_of(process):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(stat.read_text().rpartition(")")[2].split()[1]) == process.pid:
                found.append(int(stat.parent.name))
    return found


def is_halted(pid):
    with contextlib.suppress(OSError):
        return all(
            stat.read_text().rpartition(")")[2].split()[0] in "TZ" for stat in Path(f"/proc/{pid}/task").glob("*/stat")
        )
    return False


class Breaking(SweepTest):
    def start_until(self, condition, *words):
        """A sweep and its workers, frozen at a moment when the condition holds."""
        process = self.start("sweep", self.file, *words)
        self.addCleanup(lambda: process.poll() is None and os.killpg(process.pid, signal.SIGKILL))

        def freezes_in_time():
            if not condition():
                return False
            os.killpg(process.pid, signal.SIGSTOP)
            await_true(lambda: all(map(is_halted, workers_of(process))))
            return condition() or os.killpg(process.pid, signal.SIGCONT)

        await_true(freezes_in_time)
        return process

    def test_twelve_runs_killed_half_way_give_the_table_of_an_unbroken_sweep(self):
        self.write(TWELVE_RUNS, epochs=15)
        runs = self.unbroken()
        self.assertEqual(len(set(self.expected_bits.values())), 12)
        process = self.start_until(lambda: sum(map(is_finished, runs)) >= 5 and any(map(is_in_last_domain, runs)))
        os.killpg(process.pid, signal.SIGKILL)
        self.end(process, -signal.SIGKILL)

        self.assertIn("unfinished", self.sweep("--table", status=1).out)
        finished = {run: (run / "model.safetensors").stat().st_mtime_ns for run in runs if is_finished(run)}
        cut_off = next(filter(is_in_last_domain, runs))
        flip_mark(cut_off)
        self.assertEqual(self.sweep().out, self.expected_table)
        flip_mark(cut_off)
        self.assert_as_unbroken()
        self.assertEqual(finished, {run: (run / "model.safetensors").stat().st_mtime_ns for run in finished})

    def test_ctrl_c_or_the_death_of_the_sweep_saves_the_runs(self):
        self.write("seeds = [0, 1, 2]", epochs=ENDLESS, method="er")
        runs = self.planned()
        for send, number, status in [(os.killpg, signal.SIGINT, 130), (os.kill, signal.SIGKILL, -signal.SIGKILL)]:
            shutil.rmtree(self.out)
            process = self.start_until(lambda: has_begun(runs[1]), "--jobs=1", "--pack=2")
            first_checkpoint = (runs[1] / "checkpoint.safetensors").stat()
            send(process.pid, number)
            os.killpg(process.pid, signal.SIGCONT)
            self.end(process, status)  # which waits for the worker too, since it has the same pipes
            self.assertNotEqual((runs[1] / "checkpoint.safetensors").stat().st_mtime_ns, first_checkpoint.st_mtime_ns)
            self.planned()
            self.assertEqual([run["state"] for run in self.runs()], ["begun", "begun", "waiting"])

    def test_a_crash_or_a_kill_fails_only_its_own_run(self):
        self.write(f"seeds = [0]\n[grid]\nepochs = [{ENDLESS}, 1, 2]")
        runs = self.planned()
        for number, cause in [(signal.SIGKILL, "memory"), (signal.SIGSEGV, "crashed")]:
            shutil.rmtree(self.out)
            process = self.start_until(lambda: has_begun(runs[0]), "--jobs=1")
            os.kill(workers_of(process)[0], number)
            os.killpg(process.pid, signal.SIGCONT)
            self.end(process, 1)
            self.assertIn("1 failed", process.out)
            self.assertIn(cause, process.err)
            self.assertEqual([run["state"] for run in self.runs()], ["failed", "finished", "finished"])

    def test_the_runs_of_a_worker_that_dies_go_on_alone(self):
        self.write("seeds = [0, 1, 2]", epochs=20, method="er")
        runs = self.unbroken()
        process = self.start_until(lambda: has_begun(runs[2]), "--jobs=1", "--pack=3")
        os.kill(workers_of(process)[0], signal.SIGKILL)
        os.killpg(process.pid, signal.SIGCONT)
        self.assertEqual(self.end(process).err.count("will go on alone"), 3)
        self.assert_as_unbroken()

    def test_runs_are_spread_over_workers(self):
        self.write("seeds = [0, 1, 2]", epochs=ENDLESS, method="sgd")
        process = self.start_until(lambda: len(list(self.out.glob("*/checkpoint.safetensors"))) == 3, "--jobs=3")
        self.assertEqual(len(workers_of(process)), 3)
        os.killpg(process.pid, signal.SIGKILL)
        self.end(process, -signal.SIGKILL)

    def test_openmp_does_not_bind_the_workers_to_the_same_core(self):
        self.write("seeds = [0, 1]", epochs=ENDLESS, method="sgd")
        cores, environment = os.sched_getaffinity(0), self.environment
        listed = " ".join(map(str, cores))
        for name, value in {"OMP_PROC_BIND": "true", "OMP_PLACES": "cores", "GOMP_CPU_AFFINITY": listed}.items():
            self.environment = {**environment, name: value}
            shutil.rmtree(self.out, ignore_errors=True)
            process = self.start_until(lambda: len(list(self.out.glob("*/checkpoint.safetensors"))) == 2, "--jobs=2")
            self.assertEqual([os.sched_getaffinity(worker) for worker in workers_of(process)], [cores] * 2, name)
            os.killpg(process.pid, signal.SIGKILL)
            self.end(process, -signal.SIGKILL)

    def test_data_that_changes_under_a_sweep_fails_its_runs_until_it_is_put_back(self):
        data = shutil.copytree(TINY, self.folder / "data")
        self.write("seeds = [0, 1]", data="data")
        runs = self.unbroken()
        with held_back(runs[1]):
            process = self.start_until(lambda: is_finished(runs[0]))
            shutil.copy(data / "d0/train/c0/0.png", data / "d0/train/c0/1.png")
        os.killpg(process.pid, signal.SIGCONT)
        self.assertIn("images have changed since the sweep began", self.end(process, 1).err)
        self.assertFalse(is_finished(runs[1]))
        shutil.copytree(TINY, data, dirs_exist_ok=True)
        self.sweep()
        self.assert_as_unbroken()

    def test_what_a_kill_may_leave_in_a_folder_is_no_obstacle(self):
        self.write("seeds = [0, 1, 2]")
        runs = self.unbroken()
        self.sweep()
        (runs[0] / "outcome.json").unlink()
        (runs[1] / "outcome.json").write_text('{"last_acc')
        for name in ["outcome.json", "checkpoint.safetensors"]:
            (runs[2] / name).unlink()
        self.sweep()
        self.assert_as_unbroken()


class Company(SweepTest):
    def test_a_run_has_the_same_bits_alone_in_company_and_under_train(self):
        # With no test split to use, the seeds share pixels but not splits.
        self.write(TWELVE_RUNS, threads=2, validation=0.5)
        runs = self.unbroken()
        self.assertIn("12 at a time", self.sweep("--jobs=1", "--pack=12").err)
        self.assert_as_unbroken()
        options = {**SMALL, "method": "dare", "seed": 2, "threads": 2, "validation": 0.5}
        self.end(
            self.start(
                "train", "--data", TINY, "--out", "alone", *(f"--{name}={value}" for name, value in options.items())
            )
        )
        self.assertEqual(bits_of(self.folder / "alone"), bits_of(runs[-1]))

    def test_two_sweeps_at_once_both_give_the_table(self):
        self.write(TWELVE_RUNS, epochs=5)
        self.unbroken()
        for process in [self.start("sweep", self.file) for _ in range(2)]:
            self.assertEqual(self.end(process).out, self.expected_table)
        self.assert_as_unbroken()

    def test_a_run_that_fails_stops_no_other(self):
        self.write("""seeds = [0, 1]
            [grid]
            case = [{name = "diverges", lr = 1e9}, {name = "no data", data = "absent"},
                    {name = "cannot start", stem = "imagenet", batch-size = 1}, {name = "sound"}]""")
        for _ in range(2):
            rows = self.table("--jobs=1", "--pack=4", status=1)
            self.assertEqual([row["note"] for row in rows], ["2 diverged", "2 failed", "2 failed", ""])
            self.assertEqual([row["last_accuracy"] != "" for row in rows], [False, False, False, True])
        errors = [run["error"] for run in self.runs()][::2]
        for error, cause in zip(errors, ["lower --lr", "absent", "--batch-size 1"], strict=False):
            self.assertIn(cause, error)

    def test_a_run_that_lacks_memory_in_company_is_tried_alone(self):
        self.write("seeds = [0]\n[grid]\nbuffer-size = [2000000000, 8]", method="er")
        done = self.sweep("--jobs=1", "--pack=2", "--image-size=32", status=1)
        self.assertEqual(done.err.count("will go on alone: out of memory"), 1)
        self.assertEqual([run["state"] for run in self.runs()], ["failed", "finished"])

    def test_a_gpu_that_is_not_there_fails_each_run_with_the_cause(self):
        self.write("seeds = [0, 1, 2, 3, 4]", device="cuda:99")
        self.assertIn("4 at a time on cuda:99", self.sweep(status=1).err)
        self.assertEqual(["--device cuda:99: " in run["error"] for run in self.runs()], [True] * 5)


class Staleness(SweepTest):
    def test_only_results_of_these_options_data_and_weights_count(self):
        data = shutil.copytree(TINY, self.folder / "data")
        self.write("seeds = [0]", data="data", method="er")
        self.sweep()
        (first,) = self.folders()
        bits = bits_of(first)

        def is_current(*words, program=PROGRAM):
            process = self.start("sweep", self.file, "--table", *words, program=program)
            return "1 finished" in process.communicate()[1]

        self.assertTrue(is_current("--checkpoint-every=5", "--epochs=02"))
        self.assertTrue(is_current("--data", TINY))
        for flag in ["--epochs=3", "--threads=2", "--precision=bf16", "--domains=d1,d0,d2", "--seed=1"]:
            self.assertFalse(is_current(flag), flag)

        other_build = Path(shutil.copy(PROGRAM, self.folder / "holdfast"))
        other_build.write_bytes(other_build.read_bytes() + b"\0")
        self.assertTrue(is_current(program=other_build))

        shutil.copy(first / "model.safetensors", self.folder / "weights")
        self.sweep("--init=weights")
        (second,) = self.folders()
        self.assertTrue(is_current("--init", first))
        shutil.copy(second / "model.safetensors", self.folder / "weights")
        self.assertFalse(is_current("--init=weights"))

        one, two = data / "d1/test/c0/0.png", data / "d1/test/c1/0.png"
        one.rename(data / "swap"), two.rename(one), (data / "swap").rename(two)
        self.assertFalse(is_current())
        self.assertIn("2 runs of other options, data or releases", self.sweep().err)
        self.assertEqual(bits_of(first), bits)

    def test_a_run_that_was_taught_more_keeps_its_row(self):
        self.write("seeds = [0]", method="er", domains="d0,d1")
        table = self.sweep().out
        self.end(self.start("learn", self.folders()[0], "--data", TINY))
        self.assertEqual(self.sweep().out, table)


class EarlierRelease(SweepTest):
    """tests/formats/1/sweep is what 0.1.0 left of this sweep, less the files that are not read."""

    def setUp(self):
        super().setUp()
        self.data = shutil.copytree(TINY, self.folder / "data")
        shutil.copytree(ROOT / "tests/formats/1/sweep", self.out)
        self.stored = sorted(self.out.iterdir())
        self.write('seeds = [0]\n[grid]\nmethod = ["er", "dare"]', data="data", width=1, **{"buffer-size": 4})

    def count_finished(self, *words):
        said = self.start("sweep", self.file, "--table", *words).communicate()[1]
        return int(re.search(r"(\d+) finished", said)[1])

    def test_its_sweep_stays_finished_and_the_table_says_whose_it_is(self):
        rows = self.table()
        self.assertEqual(sorted(self.folders()), self.stored)
        self.assertEqual(sorted(path for path in self.out.iterdir() if path.is_dir()), self.stored)
        for row, run in zip(rows, self.folders(), strict=True):
            self.assertAlmostEqual(float(row["last_accuracy"]), self.outcome(run)["last_accuracy"], delta=0.005)
            self.assertIn("before the tuned variant", row["note"])
        self.assertEqual(self.count_finished("--variant=paper", "--data", TINY), 2)

    def test_its_runs_count_only_for_the_same_options_and_pictures(self):
        for flag in ["--epochs=3", "--lr=0.011", "--precision=bf16", "--domains=d1,d0,d2"]:
            self.assertEqual(self.count_finished(flag), 0, flag)
        self.assertEqual(self.count_finished("--method=dare", "--variant=published"), 0)
        self.write('seeds = [0]\n[grid]\nmethod = ["er", "dare"]', data="data", width=1)
        self.assertEqual(self.count_finished(), 0)
        self.assertEqual(self.count_finished("--buffer-size=4"), 2)
        (self.data / "d2/train/c0/0.png").unlink()
        self.assertEqual(self.count_finished("--buffer-size=4"), 0)

    def test_its_runs_never_share_a_table_with_new_ones(self):
        self.file.write_text(self.file.read_text().replace("seeds = [0]", "seeds = [0, 1]"))
        self.assertNotIn("note", self.table()[0])
        self.assertEqual(set(self.folders()) & set(self.stored), set())
        self.assertNotIn("note", self.table("--seed=0")[0])


class Tuning(SweepTest):
    def options_of(self, run):
        return json.loads((self.out / run["folder"] / "results.json").read_text())["options"]

    def test_the_best_trial_on_validation_data_runs_the_final_seeds(self):
        self.write(
            """seeds = [0, 1]
            [tune]
            validation = 0.5
            seeds = [7, 8]
            lr = [1e-9, 0.02, 1e9]
            [grid]
            method = ["sgd", {method = "der", tune = {lr = [1e-9, 0.01], alpha = [0.1, 0.2]}},
                      {name = "fixed", method = "sgd", lr = 0.5}]""",
            epochs=30,
            domains="d0",
            augment="none",
            **{"hold-back": "order"},
        )
        rows = self.table()
        self.assertEqual([row["note"] for row in rows], ["2 of 6 trials diverged", "", ""])
        self.assertEqual(rows[2]["chosen"], "")
        for row, trial_count in zip(rows, [6, 8], strict=False):
            runs = [run for run in self.runs() if run["method"] == row["method"]]
            self.assertEqual([run["seed"] for run in runs], ["7", "8"] * (trial_count // 2) + ["0", "1"])
            sums = {}
            for trial in (run for run in runs[:-2] if run["state"] == "finished"):
                self.assertEqual(self.options_of(trial)["validation"], 0.5)
                sums[trial["trial"]] = sums.get(trial["trial"], 0) + float(trial["last_accuracy"])
            self.assertEqual(row["chosen"], max(sums, key=sums.get))
            self.assertNotEqual(row["chosen"], runs[0]["trial"])
            for final in map(self.options_of, runs[-2:]):
                self.assertEqual(final["validation"], 0)
                self.assertIn(f"lr={final['lr']}", row["chosen"])

    def test_a_row_whose_trials_all_diverge_has_no_result(self):
        self.write("seeds = [0]\n[tune]\nlr = [1e9, 1e10]", method="sgd")
        self.assertEqual(self.table(status=1)[0]["note"], "2 of 2 trials diverged, 1 failed")


if __name__ == "__main__":
    unittest.main()
