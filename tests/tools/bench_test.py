"""The benchmarks as their users meet them. Nothing here depends on how long anything takes."""

import json
import unittest
from pathlib import Path

from cli_test import ProgramTest

EXAMPLE = Path(__file__).parent.parent.parent / "examples/candidate.cpp"
BRIEFLY = ["--device", "cpu", "--threads", 2, "--seconds", 0, "--ceilings", "off"]
SMALL_AXES = ["--rows", 37, "--dim", 19, "--batch", 11, "--size", 7, "--channels", 16, "--filters", 32, "--count", 99]


class KernelBenchmarks(ProgramTest):
    def report(self, *words):
        return json.loads(self.succeed("bench", *words[:1], *BRIEFLY, *words[1:], "--json").stdout)

    def assert_fails(self, status, message, *words):
        done = self.attempt("bench", *words)
        self.assertEqual(done.returncode, status, done.stderr)
        self.assertIn(message, done.stderr)
        return done

    def test_every_kernel_agrees_with_float64_and_is_timed(self):
        lines = self.report("kernels", *SMALL_AXES, "--dtype", "fp32,bf16", "--impl", "auto,small,tiled,plain")[
            "results"
        ]
        refused = {(line["kernel"], line["dtype"]) for line in lines if line["status"] != "timed"}
        self.assertEqual(refused, {("matmul", "bf16"), ("moving-average", "bf16")})
        self.assertEqual(len({line["kernel"] for line in lines}), 22)
        for line in lines:
            if line["status"] == "timed":
                self.assertLessEqual(line["error"], 0.02)
                self.assertTrue(0 < line["low_ms"] <= line["median_ms"] <= line["high_ms"], line)

    def test_rates_follow_from_the_sizes_and_the_ceilings(self):
        words = ["--kernel", "supcon", "--rows", "8,16", "--dim", 4, "--impl", "tiled", "--cache", "cold"]
        report = self.report("losses", *words, "--ceilings", "on")
        self.assertEqual(report["cache"], "cold")
        self.assertEqual([line["axes"]["rows"] for line in report["results"]], [8, 16])
        line, ceilings = report["results"][1], report["ceilings"]
        self.assertAlmostEqual(line["gb_per_s"] * line["median_ms"] * 1e6, 4 * (2 * 16 * 4 + 16 + 1))
        self.assertAlmostEqual(line["gflop_per_s"] * line["median_ms"] * 1e6, 3 * 16 * 16 * 4)
        self.assertAlmostEqual(line["share_of_bandwidth"] * ceilings["gb_per_s"], line["gb_per_s"])
        self.assertAlmostEqual(line["share_of_arithmetic"] * ceilings["gflop_per_s"]["fp32"], line["gflop_per_s"])

    def test_the_tiled_forms_memory_grows_with_the_rows_and_not_with_their_square(self):
        words = ["--kernel", "supcon,discrepancy", "--rows", 4096, "--dim", 8, "--impl", "auto", "--check", "off"]
        self.assertLess(max(line["extra_bytes"] for line in self.report("losses", *words)["results"]), 4096 * 512)

    def test_a_candidate_is_timed_only_if_it_is_right(self):
        words = ["--kernel", "logit-mse", "--rows", 9, "--dtype", "fp32,bf16", "--candidate", EXAMPLE, "--json"]
        done = self.assert_fails(1, "1 of the results differ from float64", "losses", *BRIEFLY, *words)
        right, wrong = (line for line in json.loads(done.stdout)["results"] if line["impl"] == "candidate")
        self.assertEqual((right["status"], wrong["status"]), ("timed", "wrong"))  # the example writes nothing in bf16
        self.assertNotIn("median_ms", wrong)

    def test_once_launches_a_single_time(self):
        source = self.folder / "counted.cpp"
        source.write_text('#include <cstdio>\nextern "C" void candidate() { std::fputs("called\\n", stderr); }')
        done = self.succeed(
            "bench", "kernels", *BRIEFLY, "--kernel", "sgd", "--count", 9, "--candidate", source, "--once"
        )
        self.assertEqual(done.stderr.count("called"), 1)

    def test_two_results_are_compared_line_by_line(self):
        report = self.report("losses", "--kernel", "logit-kl", "--rows", "3,4", "--impl", "auto")
        before, after = self.folder / "before.json", self.folder / "after.json"
        report["results"][0] |= {"median_ms": 4, "low_ms": 3, "high_ms": 5}
        before.write_text(json.dumps(report))
        report["results"] = [report["results"][0] | {"median_ms": 2, "low_ms": 1, "high_ms": 2.5}]
        after.write_text(json.dumps(report))
        compared = json.loads(self.succeed("bench", "compare", before, after, "--json").stdout)
        self.assertEqual([(line["speed_up"], line["verdict"]) for line in compared["results"]], [(2, "faster")])
        self.assertEqual(compared["unmatched"], ["logit-kl  rows 4  dim 128  temperature 2  fp32  auto"])
        self.assertIn("0.50x  slower", self.succeed("bench", "compare", after, before).stdout)
        after.write_text("[1")
        self.assert_fails(1, "is not what holdfast bench writes", "compare", before, after)

    def test_mistakes_are_named(self):
        for message, words in {
            "--rows must be": ["--rows", "32,,4"],
            "--dtype must be": ["--dtype", "fp16"],
            "--threads must be at least 1": ["--threads", 0],
            "has the axis --temperature": ["--kernel", "logit-mse", "--temperature", 1],
            "has such an --impl": ["--kernel", "sgd", "--impl", "tiled"],
            "--candidate needs one --kernel": ["--candidate", EXAMPLE],
            "at most 65536 rows": ["--kernel", "supcon", "--rows", 65537],
            "must be a multiple of": ["--kernel", "max-pool", "--channels", 5],
        }.items():
            self.assert_fails(2, message, "kernels", *BRIEFLY, *words)


class StepPlans(ProgramTest):
    def plan(self, *words, variant="published"):
        return json.loads(self.succeed("bench", "step", "--variant", variant, "--plan", "--json", *words).stdout)

    def test_every_stage_of_dare_at_32x32_keeps_its_counts_in_every_variant(self):
        for variant in ("tuned", "paper", "published"):
            for classes in (20, 100):
                plan = self.plan("--classes", classes, variant=variant)
                self.assertEqual(len(plan["stages"]), 4)
                for stage in plan["stages"]:
                    self.assertLessEqual(stage["launches"], 115, (variant, stage))
                    self.assertLessEqual(stage["longest_chain"], 95, (variant, stage))
                self.assertTrue(1e9 < plan["bytes"] < 1.7e9, plan)
                self.assertEqual(plan["launches"], max(stage["launches"] for stage in plan["stages"]))

    def test_the_heads_and_losses_add_one_launch_to_the_layers(self):
        layers = 20 + 19 + 20 + 2 * 17  # the convolutions' three passes, and BatchNorm's two
        draws, updates = 3, 3
        self.assertEqual(self.plan("--stage", "refinement")["launches"], layers + draws + updates + 1)

    def test_each_fusion_has_a_switch(self):
        def saved(switch, stage):
            return self.plan("--stage", stage, switch, "off")["launches"] - self.plan("--stage", stage)["launches"]

        self.assertGreater(saved("--fused-heads", "refinement"), 20)
        self.assertEqual(saved("--fused-cast", "refinement"), 1)
        self.assertEqual(saved("--fused-prediction", "prediction"), 20)

    def test_the_single_kernel_saves_a_launch_at_each_batch_norm_in_each_direction(self):
        self.assertEqual(self.plan("--single-kernel-norm", "off")["launches"] - self.plan()["launches"], 2 * 17)

    def test_on_one_stream_every_launch_is_on_the_longest_chain(self):
        for stage in self.plan("--side-stream", "off")["stages"]:
            self.assertEqual(stage["longest_chain"], stage["launches"])


if __name__ == "__main__":
    unittest.main()
