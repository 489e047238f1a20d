"""`holdfast sweep --slurm` against a real Slurm, which tests/with_slurm.sh starts for this file alone."""

import contextlib
import os
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(TESTS / "sweep"))

from harness import (  # noqa: E402
    PROGRAM,
    TWELVE_RUNS,
    SweepTest,
    await_true,
    flip_mark,
    held_back,
    is_finished,
    is_in_last_domain,
)


def setUpModule():
    """Never a cluster that happens to be configured here."""
    cluster = unittest.enterModuleContext(
        subprocess.Popen(
            [TESTS / "with_slurm.sh", "sh", "-c", 'echo "$SLURM_CONF"; cat'],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
    )
    configuration = cluster.stdout.readline().strip()
    if not configuration:
        raise RuntimeError("Slurm did not start")
    for name in [name for name in os.environ if name.startswith(("SLURM_", "SBATCH_", "SQUEUE_", "SCANCEL_"))]:
        del os.environ[name]
    os.environ["SLURM_CONF"] = configuration


def slurm(*words):
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, timeout=60).stdout


def field_of(job, name):
    return slurm("squeue", "--noheader", "--states=all", f"--jobs={job}", f"--Format={name}:100").strip()


def await_slurm(condition):
    await_true(condition, seconds=180, pause=0.2)


def await_empty_queue():
    await_slurm(lambda: not slurm("squeue", "--noheader"))


class Slurm(SweepTest):
    def test_twelve_runs_killed_half_way_give_the_table_of_an_unbroken_sweep(self):
        self.write(TWELVE_RUNS, epochs=15)
        runs = self.unbroken()
        with held_back(runs[-1]):
            (array,) = self.sweep("--slurm", "--pack=2").out.split()
            await_true(lambda: sum(map(is_finished, runs)) >= 4 and any(map(is_in_last_domain, runs)))
            slurm("scancel", "--state=PENDING", array)
            subprocess.run(
                ["scancel", "--quiet", "--full", "--signal=KILL", array], check=False
            )  # unless they just ended
            slurm("scancel", "--quiet", array)
            await_empty_queue()
        self.assertIn("unfinished", self.sweep("--table", status=1).out)

        left = 12 - sum(map(is_finished, runs))
        self.assertRegex(self.sweep("--slurm", "--pack=2").err, f"slurm: +{left} runs? as")
        await_empty_queue()
        self.assert_as_unbroken()
        self.assertEqual(self.sweep("--slurm").out, "")

    def test_a_job_that_is_preempted_and_then_runs_out_of_time_is_requeued_and_resumes(self):
        self.write("seeds = [0, 1]\n[slurm]\ntime = '1'", epochs=600, method="sgd")
        trained, waiting = self.unbroken()
        with held_back(waiting):  # so that the job lasts
            (array,) = self.sweep("--slurm", "--pack=2").out.split()
            await_true((trained / "results.json").exists)
            slurm("scancel", "--full", "--signal=STOP", array)  # in mid-run; pre-empting wakes it
            slurm("sbatch", "--partition=urgent", "--cpus-per-task=2", "--output=/dev/null", "--wrap=true")
            await_slurm(lambda: field_of(array, "RestartCnt") == "1")
            await_slurm(lambda: "stopped and saved" in self.logs())
            self.assertFalse(is_finished(trained))
            flip_mark(trained)
            await_slurm(lambda: field_of(array, "RestartCnt") == "2")
        await_empty_queue()
        self.assertEqual(self.logs().count("stopped and saved"), 2)
        flip_mark(trained)
        self.assert_as_unbroken()

    def test_trials_come_before_final_seeds_with_the_site_s_options_and_as_submitted(self):
        self.write("""seeds = [0]
            [tune]
            lr = [1e9, 0.01]
            [slurm]
            partition = "urgent"
            gres = "gpu:1"
            time = "1:30:00"
            comment = "it's $HOME"
            at-once = 1
            hold = true""")
        out = self.folder / "unbroken"
        table = self.sweep("--out", out, "--together", "--threads=2").out
        program = shutil.copy(PROGRAM, self.folder / "holdfast")
        trials, finals = self.sweep("--slurm", "--together", "--threads=2", program=program).out.split()
        fields = ["Partition", "tres-per-node", "TimeLimit", "Comment", "cpus-per-task", "ArrayTaskID"]
        self.assertEqual(
            [field_of(trials, name).removeprefix("gres").lstrip(":/") for name in fields],
            ["urgent", "gpu:1", "1:30:00", "it's $HOME", "2", "0-1%1"],
        )
        self.assertIn(f"afterany:{trials}", field_of(finals, "Dependency"))

        os.remove(program)
        with self.file_replaced("not what was submitted"):
            slurm("scontrol", "release", f"{trials},{finals}")
            await_empty_queue()
        self.assertEqual(self.sweep("--table", "--together", "--threads=2").out, table)

    def test_a_refused_submission_says_why_and_leaves_nothing(self):
        self.write("[slurm]\npartition = 'absent'")
        self.assertIn("invalid partition", self.sweep("--slurm", status=2).err)
        self.assertEqual(list(self.out.glob("slurm/*")), [])

    def logs(self):
        return "".join(log.read_text() for log in self.out.glob("slurm/*/*.log"))

    @contextlib.contextmanager
    def file_replaced(self, text):
        original = self.file.read_text()
        self.file.write_text(text)
        yield
        self.file.write_text(original)


if __name__ == "__main__":
    unittest.main()
