"""`holdfast get` against a server on the loopback interface. $HOLDFAST names the binary."""

import fcntl
import hashlib
import io
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
import threading
import unittest
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

CATALOG = (Path(__file__).parents[2] / "tools/get/catalog.cpp").read_text()
TORCHVISION = "timm/resnet18.tv_in1k/resolve/bbd144b3e5565108aad885f145491d11bc6ce807/model.safetensors"
TIMM = "timm/resnet18.a1_in1k/resolve/491b427b45c94c7fb0e78b5474cc919aff584bbf/model.safetensors"
TOKEN = "hf_made_up_for_this_test"
WEIGHTS = bytes(range(256)) * 40


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, self.path[1:]
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        server.requests.append((name, start))
        server.credentials.append(self.headers["Authorization"])
        if server.answers:
            status, headers = server.answers.pop(0)
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            return self.end_headers()
        if name not in server.files:
            return self.send_error(404)
        whole = server.files[name]
        start = start if server.resumes else 0
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(whole) - 1}/{len(whole)}")
        self.send_header("Content-Length", str(len(whole) - start))
        self.end_headers()
        self.wfile.write(whole[start : server.breaks_at])

    def log_message(self, *_):
        pass


class Get(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.downloads = self.folder / "a $cache; *" / "downloads"
        self.weights = self.downloads / "resnet18.safetensors"
        self.server, self.url = self.start_server()
        self.token = ""

        # The real files are too large to keep, so the sums of what is served are translated into theirs.
        self.translations = self.folder / "sums.sed"
        self.translations.touch()
        for program in ("md5sum", "sha256sum"):
            (self.folder / program).write_text(f"#!/bin/sh\n{shutil.which(program)} | sed -f '{self.translations}'\n")
            (self.folder / program).chmod(0o755)

    def start_server(self):
        """It gives its `answers`, each a status and headers, before any file."""
        server = self.enterContext(HTTPServer(("127.0.0.1", 0), Handler))
        vars(server).update(files={}, requests=[], credentials=[], answers=[], resumes=True, breaks_at=None)
        threading.Thread(target=server.serve_forever, args=[0.005]).start()
        self.addCleanup(server.shutdown)
        return server, f"http://127.0.0.1:{server.server_port}/"

    def serve(self, name, content, entry=None):
        """Serves `content` as the genuine file: the one whose checksum follows `entry` in the catalog."""
        self.server.files[name] = content
        genuine = re.search(re.escape(entry or name) + r'"\W+([0-9a-f]{32,})', CATALOG)[1]
        actual = (hashlib.md5 if len(genuine) == 32 else hashlib.sha256)(content).hexdigest()
        with self.translations.open("a") as script:
            script.write(f"s/{actual}/{genuine}/\n")

    def holdfast(self, *words, status=0):
        environment = os.environ | {
            "HOLDFAST_CACHE": str(self.downloads.parent),
            "HF_ENDPOINT": self.url,
            "HF_TOKEN": self.token,
            "PATH": f"{self.folder}:{os.environ['PATH']}",
            "no_proxy": "127.0.0.1,localhost",
        }
        command = [os.environ["HOLDFAST"], *words]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
        self.assertEqual(done.returncode, status, done.stderr)
        self.assertNotIn(TOKEN, done.stdout + done.stderr)
        return done

    def get(self, name, status=0):
        return self.holdfast("get", name, *([] if "resnet" in name else ["--mirror", self.url]), status=status)

    def test_weights_are_fetched_once_and_their_path_is_printed(self):
        self.serve(TORCHVISION, WEIGHTS, "tv_in1k")
        for _ in range(2):
            self.assertEqual(self.get("resnet18").stdout, f"{self.weights}\n")
        self.assertEqual(self.weights.read_bytes(), WEIGHTS)
        self.assertEqual(self.server.requests, [(TORCHVISION, 0)])

    def test_other_weights_come_only_under_their_own_name(self):
        self.serve(TIMM, WEIGHTS, "timm/resnet18.a1_in1k")
        self.assertIn("with status 404", self.get("resnet18", status=1).stderr)
        self.assertEqual(self.server.requests, [(TORCHVISION, 0)])
        self.assertEqual(self.get("resnet18.a1_in1k").stdout, f"{self.downloads}/resnet18.a1_in1k.safetensors\n")
        self.assertFalse(self.weights.exists())

    def test_weights_that_are_there_already_must_be_the_right_ones(self):
        self.serve(TORCHVISION, WEIGHTS, "tv_in1k")
        self.serve(TIMM, b"timm's", "timm/resnet18.a1_in1k")
        self.downloads.mkdir(parents=True)
        for wrong in (b"timm's", WEIGHTS[1:]):
            self.weights.write_bytes(wrong)
            self.assertIn("other weights", self.get("resnet18").stderr)
            self.assertEqual(self.weights.read_bytes(), WEIGHTS)
        self.assertEqual(Path(self.get("resnet18.a1_in1k").stdout.strip()).read_bytes(), b"timm's")
        self.assertEqual(self.server.requests, [(TORCHVISION, 0)] * 2)

    def test_a_busy_server_is_given_the_time_that_it_asks_for(self):
        self.serve(TORCHVISION, WEIGHTS, "tv_in1k")
        self.server.answers = [(429, {"Retry-After": "0"})] * 6
        self.assertIn("with status 429", self.get("resnet18", status=1).stderr)
        self.server.answers = [(429, {"retry-after": "3600"})]
        self.assertIn("a wait of 3600 s", self.get("resnet18", status=1).stderr)
        self.server.answers = [(503, {}), (429, {"Retry-After": "1"})]
        self.server.answers.append((503, {"Retry-After": "Sun, 06 Nov 1994 08:49:37 GMT"}))
        self.assertEqual(re.findall(r"again in (\d+) s", self.get("resnet18").stderr), ["1", "1", "0"])
        self.assertEqual(self.weights.read_bytes(), WEIGHTS)

    def test_the_token_goes_to_the_hub_and_nowhere_else(self):
        spy = self.folder / "curl"
        spy.write_text(f'#!/bin/sh\necho "$@" >>"$0.log"\nexec {shutil.which("curl")} "$@"\n')
        spy.chmod(0o755)
        self.token = TOKEN + "\n"
        self.serve(TORCHVISION, WEIGHTS, "tv_in1k")
        other, other_url = self.start_server()
        other.files = self.server.files
        for elsewhere in (other_url, other_url.replace("127.0.0.1", "localhost")):
            self.server.answers = [(307, {"Location": "/moved"}), (302, {"Location": elsewhere + TORCHVISION})]
            self.get("resnet18")
            self.weights.unlink()
        self.holdfast("get", "resnet18", "--mirror", other_url)
        self.assertEqual((self.server.credentials, other.credentials), ([f"Bearer {TOKEN}"] * 4, [None] * 3))
        self.assertNotIn(TOKEN, (self.folder / "curl.log").read_text())

        self.server.answers = [(401, {})]
        self.assertIn("HF_TOKEN", self.get("resnet18.a1_in1k", status=1).stderr)
        self.token = TOKEN + "\nHost: another"
        self.assertIn("HF_TOKEN", self.get("resnet18.a1_in1k", status=2).stderr)

    def test_a_broken_transfer_is_resumed_or_else_begun_again(self):
        self.serve(TORCHVISION, WEIGHTS, "tv_in1k")
        for resumes, starts in ((True, [0, 1000]), (False, [0, 1000, 0])):
            vars(self.server).update(requests=[], resumes=resumes, breaks_at=1000)
            self.assertIn("again to resume", self.get("resnet18", status=1).stderr)
            self.assertFalse(self.weights.exists())
            self.server.breaks_at = None
            self.get("resnet18")
            self.assertEqual([start for _, start in self.server.requests], starts)
            self.assertEqual(self.weights.read_bytes(), WEIGHTS)
            self.weights.unlink()

    def test_a_file_with_another_checksum_is_discarded(self):
        self.server.files[TORCHVISION] = WEIGHTS
        self.assertIn(hashlib.sha256(WEIGHTS).hexdigest(), self.get("resnet18", status=1).stderr)
        self.assertEqual([path for path in self.downloads.rglob("*") if path.is_file()], [])

    def test_a_tar_archive_is_unpacked_where_its_preset_looks(self):
        self.assertIn("holdfast get processing", self.holdfast("data", "check", "--preset=processing", status=1).stderr)
        files = {"class_names.txt": b"a\nb\nc\nd\ne\nf\ng\nh\ni\nj\n", "unlabeled_X.bin": b"unused"}
        for split in ("train", "test"):
            files |= {f"{split}_X.bin": os.urandom(4 * 3 * 96 * 96), f"{split}_y.bin": b"\1" * 4}
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            for name, content in files.items():
                member = tarfile.TarInfo(f"stl10_binary/{name}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        self.serve("stl10_binary.tar.gz", packed.getvalue())
        self.get("processing")
        kept = {path.name for path in self.downloads.rglob("*") if path.is_file()}
        self.assertEqual(kept, set(files) - {"unlabeled_X.bin"})
        table = self.holdfast("data", "check", "--preset=processing").stdout
        self.assertRegex(table, "brightness +grayscale +sharpness +contrast")

    def test_zip_archives_and_lists_make_up_dn4il(self):
        domains = ["real", "clipart", "infograph", "painting", "sketch", "quickdraw"]
        for domain in domains:
            packed = io.BytesIO()
            with zipfile.ZipFile(packed, "w") as archive:
                for split in ("train", "test"):
                    archive.writestr(f"{domain}/cat/{split}.ppm", b"P6 1 1 255\nabc")
                    self.serve(f"{domain}_{split}.txt", f"{domain}/cat/{split}.ppm 0\n".encode())
            self.serve(f"{domain}.zip", packed.getvalue(), f'"{domain}')
        self.get("dn4il")
        self.assertRegex(self.holdfast("data", "check", "--preset=dn4il").stdout, " +".join(domains))

    def test_what_cannot_be_fetched_is_explained(self):
        self.assertIn("https://sketchx", self.get("pictures", status=1).stderr)
        self.assertIn("resnet18, resnet18.a1_in1k, resnet34", self.get("cifar", status=2).stderr)
        self.assertEqual(self.server.requests, [])

    def test_two_commands_never_write_one_file(self):
        workplace = self.downloads / ".unfinished/resnet18"
        workplace.mkdir(parents=True)
        lock = os.open(workplace, os.O_RDONLY)
        self.addCleanup(os.close, lock)
        fcntl.flock(lock, fcntl.LOCK_EX)
        self.assertIn("is running", self.get("resnet18", status=1).stderr)


if __name__ == "__main__":
    unittest.main()
