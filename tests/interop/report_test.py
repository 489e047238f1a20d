"""The report in headless Chromium. $HOLDFAST names the program."""

import html
import json
import os
import re
import runpy
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

TESTS = Path(__file__).resolve().parent.parent
SMALL = ["--device", "cpu", "--threads", 1, "--width", 2, "--epochs", 3, "--lr", 0.002]
write_run = runpy.run_path(f"{TESTS}/report/made_up_runs.py")["write_run"]
ODD_DOMAIN, ODD_CLASS = "<!--<script>'&\"\x01", "__proto__"

# Does what a reader would, and leaves what it saw in the page.
READER = """<script type="module">
await drawing;
const seen = {answer: document.querySelector('.answer').textContent, figures: {}, tips: [], saved: []};
seen.table = document.querySelector('#summary table').textContent;
seen.notes = [...document.querySelectorAll('.notes li')].map((note) => note.textContent);
for (const menu of document.querySelectorAll('select')) {
  menu.selectedIndex = menu.length - 1;
  await menu.onchange();
}
for (const section of document.querySelectorAll('section')) {
  seen.figures[section.id] = section.querySelectorAll('svg').length;
}
for (const mark of ['#accuracy-matrix .mark-rect.role-mark path', '#through-training .mark-symbol.role-mark path']) {
  const target = document.querySelector(mark), {x, y} = target.getBoundingClientRect();
  const options = {bubbles: true, clientX: x + 3, clientY: y + 3};
  for (const type of ['pointermove', 'mousemove']) target.dispatchEvent(new MouseEvent(type, options));
  seen.tips.push(document.querySelector('#tooltip:not([hidden])')?.textContent);
}
HTMLAnchorElement.prototype.click = () => {};
window.Blob = class extends Blob {
  constructor(parts, options) {
    super(parts, options);
    seen.saved.push(parts[0]);
  }
};
for (const button of document.querySelectorAll('figure button')) await button.onclick();
seen.overflow = document.documentElement.scrollWidth - document.documentElement.clientWidth;
document.body.replaceChildren(Object.assign(document.createElement('output'), {textContent: JSON.stringify(seen)}));
</script>"""


def run(*words):
    return subprocess.run(list(map(str, words)), check=True, capture_output=True, errors="replace", timeout=120)


class Page(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        self.runs = self.folder / "runs"

    def read(self, width, *flags):
        """Any request to the network would be refused by the page's policy, with a message on the console."""
        run(os.environ["HOLDFAST"], "report", self.runs, *flags)
        page = self.runs / "report.html"
        page.write_text(page.read_text().replace("</body>", READER + "</body>"))
        options = ["--headless", "--no-sandbox", "--disable-background-networking", "--enable-logging=stderr"]
        options += [f"--user-data-dir={self.folder}/profile", f"--window-size={width},900"]
        done = run("chromium", *options, "--virtual-time-budget=30000", "--dump-dom", page.as_uri())
        self.assertEqual([line for line in done.stderr.splitlines() if "CONSOLE" in line], [])
        seen = json.loads(html.unescape(re.search("<output>(.*)</output>", done.stdout)[1]))
        self.assertEqual(seen["overflow"], 0)
        self.assertEqual(len(seen["saved"]), sum(seen["figures"].values()))
        self.assertEqual(
            [svg for svg in seen["saved"] if re.search("NaN|undefined", re.sub('"data:.*?"', "", svg))], []
        )
        seen["texts"] = {text for svg in seen["saved"] for text in ElementTree.fromstring(svg).itertext()}
        return seen

    def test_every_figure_of_real_runs_with_odd_names(self):
        data = self.folder / "data"
        for domain, name in (("d0", ODD_DOMAIN), ("d1", "constructor")):
            shutil.copytree(TESTS / "golden/tiny" / domain, data / name)
        for folder in list(data.glob("*/*/c0")):
            folder.rename(folder.with_name(ODD_CLASS))
        kinds = [["dare", "--buffer-size", 4], ["dare", "--buffer-size", 4, "--seed", 1], ["dare", "--buffer-size", 8]]
        for i, kind in enumerate([*kinds, ["joint"]]):
            words = ["--data", data, "--out", self.runs / str(i), *SMALL, "--analyze", "--method", *kind]
            run(os.environ["HOLDFAST"], "train", *words)
        plain, seen = self.read(1400), self.read(1400, "--pictures")
        self.assertEqual(seen["figures"].keys() - plain["figures"].keys(), {"images", "attention"})
        self.assertRegex(seen["answer"], "^No run is clearly ahead")
        self.assertEqual(len(seen["figures"]), 14)
        self.assertEqual([name for name, count in seen["figures"].items() if count == 0], ["scores", "settings"])
        name = ODD_DOMAIN.replace("\x01", "\ufffd")
        self.assertLessEqual({name, ODD_CLASS, "constructor", "Accuracy", "Domain being learnt"}, seen["texts"])
        self.assertRegex(
            seen["tips"][0],
            rf"^constructor: [\d.]+ ± [\d.]+%\nafter learning {name}\n95% interval .*, on 8 test images$",
        )

    def test_a_narrow_page_opens_with_the_answer(self):
        write_run(self.runs / "a")
        write_run(self.runs / "b", "sgd", [[0.9, 0.1, 0.2], [0.3, 0.7, 0.3], [0.2, 0.6, 0.9]])
        write_run(self.runs / "c", "si", [[0.9, None], [None, 0.5]], domains=["other", "d1"], domains_learnt=1)
        seen = self.read(500)
        self.assertEqual(
            seen["answer"],
            "er ends highest, at 65.0% accuracy over 3 domains (95% interval 61.1 to 69.0, on 600 test images). "
            "A run with one seed says nothing of how much seeds differ.",
        )
        self.assertIn("sgd: Learning d1 lowered the earlier domain d0 from 90.0% to 30.0%.", seen["notes"])
        self.assertIn("40.0 pointsd0 fell from 90.0% to 20.0%, most of all while learning d1", seen["table"])
        cell = "d1: 10.0%\nafter learning d0\n95% interval 6.6 to 14.9, on 200 test images"
        self.assertEqual(seen["tips"], [cell, "d0: 90.0%\nafter learning d0"])
        self.assertEqual(
            list(seen["figures"]), ["scores", "accuracy-matrix", "through-training", "comparison", "loss", "settings"]
        )


if __name__ == "__main__":
    unittest.main()
