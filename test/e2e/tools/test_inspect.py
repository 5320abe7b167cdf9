"""`castnn inspect`, as text, as JSON and as a page in a browser."""

import itertools
import json
import re

import numpy as np
import onnx
import pytest

from harness import NATIVE, Graph, castnn, compile_model
from harness.javascript import page_in_browser

MARKUP = '</script><img src=x onerror="document.title=1">@SCRIPT@'
USER = """{
  const seen = [];
  const look = () => seen.push(
    [...document.querySelectorAll(".row:not([hidden])")].map((row) => row.lastChild.textContent));
  look();
  for (const title of ["Result", "Result", "ONNX nodes"]) {
    [...document.querySelectorAll("th button")].find((b) => b.textContent === title).click();
    look();
  }
  for (const words of ["ENCODER layers.10", "decoder"]) {
    const search = document.getElementById("search");
    search.value = words;
    search.dispatchEvent(new Event("input"));
    look();
  }
  document.title = JSON.stringify(seen);
}"""


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    g = Graph()
    x = g.Relu(g.Conv(g.input([1, 3, 12, 12], MARKUP), g.normal(16, 3, 3, 3), name="stem"))
    y = g.Conv(x, g.normal(16, 16, 3, 3), pads=[1] * 4, name=MARKUP)
    y = g.Conv(g.Relu(y), g.normal(16, 16, 1, 1), name="project")
    g.output(g.GlobalAveragePool(g.Add(x, y)))
    folder = tmp_path_factory.mktemp("inspect")
    onnx.save(g.model(), folder / "network.onnx")
    return folder / "network.onnx", compile_model(g, folder / "bundle")


def test_report_describes_what_compile_makes(network):
    model, bundle = network
    report = json.loads(castnn("inspect", model, "--json").stdout)
    assert report["operators"] == {"Conv": 3, "Relu": 2, "Add": 1, "GlobalAveragePool": 1}
    assert report["outputs"][0]["shape"] == [1, 16, 1, 1]
    assert report["memory"]["arena_bytes"] <= bundle.manifest["arena_bytes"]
    for seen, made in zip(report["kernels"], bundle.manifest["kernels"], strict=True):
        assert all(seen[key] == made[key] for key in ("name", "nodes", "algorithm"))

    index = {node: k for k, kernel in enumerate(report["kernels"]) for node in kernel["nodes"]}
    project = report["kernels"][index["project"]]
    assert index["stem"] in project["reads"], "the residual is missing from the graph"
    assert "3" in project["rejected"]["winograd-f4x3"]
    assert project["rejected"]["winograd-f4x3"] in castnn("inspect", model).stdout

    buffers = report["memory"]["buffers"]
    assert {"first": index["stem"], "last": index["project"]}.items() <= next(
        buffer for buffer in buffers if buffer["first"] == index["stem"]
    ).items()
    for a, b in itertools.combinations(buffers, 2):
        if max(a["first"], b["first"]) < min(a["last"], b["last"]):
            assert (
                a["offset"] + a["bytes"] <= b["offset"] or b["offset"] + b["bytes"] <= a["offset"]
            )


def test_report_follows_optimize_size_and_unpacks_shapes(tmp_path):
    g = Graph(opset=21)
    fp16 = g.Cast(g.normal(32, 32, 3, 3).astype(np.float16), to=onnx.TensorProto.FLOAT)
    x = g.input([1, 32, 16, 16])
    scaled = g.Mul(g.Conv(x, fp16), g.normal(32, 1, 1))
    g.output(g.Cast(scaled, to=onnx.TensorProto.INT4))
    onnx.save(g.model(), tmp_path / "m.onnx")
    report = json.loads(castnn("inspect", tmp_path / "m.onnx", "--optimize=size", "--json").stdout)
    made = compile_model(g, tmp_path / "out", NATIVE, "--optimize=size", "--emit=source").manifest
    assert report["outputs"][0]["shape"] == [1, 32, 14, 14]
    assert [k["nodes"] for k in report["kernels"]] == [k["nodes"] for k in made["kernels"]]


def test_model_that_does_not_compile_shows_all_it_lacks(tmp_path):
    g = Graph()
    g.output(g.Second(g.First(g.input([1, 3, 4], "image", declared=[1, "height", None]))))
    onnx.save(g.model(), tmp_path / "m.onnx")
    interface, _, problems = castnn("inspect", tmp_path / "m.onnx").stdout.partition("Why it")
    for text in ["float[1, height, ?]", "--dim height=N", "--shape image="]:
        assert text in interface
    assert "First" in problems
    assert "Second" in problems
    with_page = castnn("inspect", tmp_path / "m.onnx", "--html", tmp_path / "page.html")
    assert with_page.stdout == "Why it" + problems


def test_page_tells_long_names_apart_and_is_searched_and_sorted(tmp_path):
    g = Graph()
    x = g.input([1, 4])
    start = "/a_long_name_of_a_model/encoder/"
    for layer, width in [(9, 3), (10, 7), (2, 5)]:
        g.output(g.MatMul(x, g.normal(4, width), name=f"{start}layers.{layer}/attention/MatMul"))
    onnx.save(g.model(), tmp_path / "m.onnx")
    castnn(
        "inspect", tmp_path / "m.onnx", "--html", page := tmp_path / "page.html", "--optimize=none"
    )
    page.write_text(page.read_text().replace("</body>", f"<script>{USER}</script></body>"))
    seen = json.loads(re.search("<title>(.*)</title>", page_in_browser(page))[1])
    orders = [[9, 10, 2], [10, 2, 9], [9, 2, 10], [2, 9, 10], [10], []]
    assert seen == [[f"{layer}/attention/MatMul" for layer in order] for order in orders]


def test_page_draws_everything_and_keeps_names_as_text(network, tmp_path):
    model, bundle = network
    profile, page = tmp_path / "profile.json", tmp_path / "page.html"
    timings = castnn("bench", bundle.folder, "--profile", "--json", "--seconds", 0.01).stdout
    profile.write_text(timings, encoding="utf-8-sig", newline="\r\n")
    castnn("inspect", model, "--html", page, "--profile", profile)
    assert not re.search(r"<link|<script src", page.read_text())

    dom = page_in_browser(page)
    assert "<title>network.onnx - castnn</title>" in dom
    assert "<img" not in dom
    assert "&lt;/script&gt;&lt;img" in dom
    assert len(re.findall('class="row', dom)) == len(bundle.manifest["kernels"])
    assert re.search('id="roofline".*<polyline.*<circle.*id="arena".*<rect', dom)
    assert "NaN" not in dom

    other = castnn(
        "inspect", model, "--html", page, "--profile", profile, "--optimize=none", status=1
    )
    assert "other options" in other.stderr
