"""Text and JSON files read the same however an editor saved them, and spoilt ones are refused."""

import json

from harness import ROOT, castnn

RELEASED = ROOT / "test/e2e/released/0.1.0"


def resave(source, copy):
    copy.write_text(source.read_text(), encoding="utf-8-sig", newline="\r\n")
    return copy


def test_byte_order_mark_crlf_and_a_name_in_capitals(tmp_path):
    def report(model, profile, record):
        options = ["--target", "opencl", "--device-profile", profile, "--tuning", record]
        return castnn("inspect", model, *options).stdout

    files = [RELEASED / name for name in ["layers.onnxtxt", "profile.json", "record.json"]]
    assert report(*(resave(file, tmp_path / file.name.upper()) for file in files)) == report(*files)


def test_manifest_that_an_editor_has_saved_or_spoiled(build, tmp_path):
    bundle = build(RELEASED / "shift.onnxtxt")
    manifest, bench = bundle.folder / "net.json", ["bench", bundle.folder, "--seconds", 0.001]
    resave(manifest, manifest)
    assert "a run on" in castnn(*bench).stdout
    again = ["-o", bundle.folder, "--name", "net", "--emit", "source"]

    manifest.write_text(json.dumps(bundle.manifest | {"kernels": [], "variants": []}))
    assert "compile again" in castnn(*bench, "--trace", tmp_path / "trace", status=1).stderr
    manifest.write_text("[" * 1_000_000)
    assert "nested too deeply" in castnn(*bench, status=1).stderr
    assert (
        "internal error"
        not in castnn("compile", RELEASED / "shift.onnxtxt", *again, status=1).stderr
    )

    manifest.write_text(json.dumps(bundle.manifest), encoding="utf-8-sig")
    castnn("compile", RELEASED / "shift.onnxtxt", *again)


def test_input_that_is_no_tensor_file():
    done = castnn("run", RELEASED / "shift.onnxtxt", "--input", RELEASED / "record.json", status=1)
    assert "record.json: it is no .npy file" in done.stderr
