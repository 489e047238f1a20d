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
TORCHVISION, TIMM = (f"timm/resnet18.{tag}_in1k/resolve/main/model.safetensors" for tag in ("tv", "a1"))
WEIGHTS = bytes(range(256)) * 40


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, self.path[1:]
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        server.requests.append((name, start))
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
        self.server = self.enterContext(HTTPServer(("127.0.0.1", 0), Handler))
        vars(self.server).update(files={}, requests=[], resumes=True, breaks_at=None)
        threading.Thread(target=self.server.serve_forever, args=[0.005]).start()
        self.addCleanup(self.server.shutdown)
        self.url = f"http://127.0.0.1:{self.server.server_port}/"

        # The real files are too large to keep, so the sums of what is served are translated into theirs.
        self.translations = self.folder / "sums.sed"
        self.translations.touch()
        for program in ("md5sum", "sha256sum"):
            (self.folder / program).write_text(f"#!/bin/sh\n{shutil.which(program)} | sed -f '{self.translations}'\n")
            (self.folder / program).chmod(0o755)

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
            "PATH": f"{self.folder}:{os.environ['PATH']}",
            "no_proxy": "127.0.0.1",
        }
        command = [os.environ["HOLDFAST"], *words]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def get(self, name, status=0):
        return self.holdfast("get", name, *([] if name == "resnet18" else ["--mirror", self.url]), status=status)

    def test_weights_are_fetched_once_and_their_path_is_printed(self):
        self.serve(TORCHVISION, WEIGHTS, "tv_in1k")
        for _ in range(2):
            self.assertEqual(self.get("resnet18").stdout, f"{self.weights}\n")
        self.assertEqual(self.weights.read_bytes(), WEIGHTS)
        self.assertEqual(self.server.requests, [(TORCHVISION, 0)])

    def test_the_second_model_is_tried_if_the_first_is_refused(self):
        self.assertIn("the server refused", self.get("resnet18", status=1).stderr)
        self.serve(TIMM, WEIGHTS, "a1_in1k")
        self.get("resnet18")
        self.assertEqual(self.weights.read_bytes(), WEIGHTS)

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
        self.assertIn("resnet18, icifar20", self.get("cifar", status=2).stderr)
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
