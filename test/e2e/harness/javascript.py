"""Runs JavaScript under Node or in Chromium: a WebAssembly bundle's loader, or a page."""

import json
import os
import queue
import subprocess
import threading
from contextlib import contextmanager
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from onnx import helper

from .programs import call

RELAXED_SIMD = "--experimental-wasm-relaxed-simd"
CHROMIUM = (
    *("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
ARRAYS = {"float16": "Uint16", "bfloat16": "Uint16", "bool": "Uint8"}
ARRAYS |= {"int64": "BigInt64", "uint64": "BigUint64"}


@cache
def node_with_relaxed_simd():
    """Later releases have it on, and no flag. Node 18 has a draft, which no module takes."""
    return ("node", *[RELAXED_SIMD] * (RELAXED_SIMD in call("node", "--v8-options").stdout))


def disassembly(module):
    """LLVM knows no relaxed instruction by its bytes, so two of them are named here."""
    text = call("llvm-objdump-22", "-d", module).stdout
    return text.replace(": fd 85 02", ": relaxed_madd").replace(": fd 92 02", ": relaxed_dot")


def constants(**values):
    return "".join(f"const {name} = {json.dumps(value)};\n" for name, value in values.items())


def evaluate(bundle, script, **values):
    """What `script` returns, through JSON. It sees `load`, `CastnnError`, `assert` and `values`."""
    file = bundle.folder.with_suffix(".mjs")
    file.write_text(
        f'import {{ load, CastnnError }} from "./{bundle.folder.name}/net.mjs";\n'
        'import assert from "node:assert/strict";\nimport fs from "node:fs";\n'
        + constants(**values)
        + f"const result = await (async () => {{\n{script}\n}})();\n"
        "console.log(JSON.stringify(result ?? null));\n"
    )
    return json.loads(call(*node_with_relaxed_simd(), file, cwd=bundle.folder.parent).stdout)


def run_with_loader(bundle, feed, relaxed=False):
    """The outputs, in order, for a dictionary of inputs. Chromium runs the relaxed module."""

    def encode(x):
        if x.dtype == object:
            return {"dims": x.shape, "strings": x.ravel().tolist()}
        array = ARRAYS.get(x.dtype.name, x.dtype.name.title()) + "Array"
        return {"dims": x.shape, "array": array, "hex": x.tobytes().hex()}

    def decode(entry, output):
        if "strings" in output:
            return np.array(output["strings"], object).reshape(output["dims"])
        dtype = helper.tensor_dtype_to_np_dtype(entry["dtype"])
        return np.frombuffer(bytes.fromhex(output["hex"]), dtype).reshape(output["dims"])

    script = Path(__file__).with_name("run_with_loader.js").read_text()
    given = [[name, encode(np.asarray(x))] for name, x in feed.items()]
    if relaxed:
        start = (
            f'const {{ load }} = await import("./net.mjs");\n{constants(given=given, relaxed=True)}'
        )
        outputs = evaluate_in_chromium(bundle.folder, start + script)
    else:
        outputs = evaluate(bundle, script, given=given, relaxed=False)
    return list(map(decode, bundle.manifest["outputs"], outputs))


@contextmanager
def serve(folder):
    """Gives the folder's address, and a queue of what pages post."""
    posts = queue.Queue()

    class Handler(SimpleHTTPRequestHandler):
        def do_POST(self):
            posts.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", posts
        finally:
            server.shutdown()


def page_in_browser(page):
    """The page's HTML once its scripts have run."""
    user = f"--user-data-dir={page.with_name('user')}"
    return call(*CHROMIUM, user, "--dump-dom", page).stdout


def evaluate_in_chromium(folder, script):
    """What `script` returns, on a page in `folder`."""
    (folder / "test.html").write_text('<body><script type="module" src="test.js"></script>')
    (folder / "test.js").write_text(
        f"const outcome = await (async () => {{\n{script}\n}})().then("
        "(result) => ({ result }), (error) => ({ error: error.stack }));\n"
        'fetch("/", { method: "POST", body: JSON.stringify(outcome) });'
    )
    with serve(folder) as (address, posts), TemporaryDirectory(ignore_cleanup_errors=True) as user:
        command = [*CHROMIUM, f"--user-data-dir={user}", f"{address}/test.html"]
        env = os.environ | {"TMPDIR": user}
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, env=env) as browser:
            try:
                outcome = posts.get(timeout=300)
            finally:
                browser.terminate()
    assert "error" not in outcome, outcome["error"]
    return outcome["result"]
