"""Runs the commands of the README and of each sample, exactly as they are written there."""

import json
import os
import re
import shutil
import sys
import wave
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image, ImageDraw, ImageFont

from harness import CASTNN, ROOT, Graph, call, reference
from harness.javascript import evaluate_in_chromium


def command_blocks(readme):
    return re.findall(r"^```sh\n(.*?)^```", readme.read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture
def shell(tmp_path):
    """Runs commands in a folder of a copy of the project's samples, and gives their output."""
    shutil.copytree(ROOT / "samples", tmp_path / "samples", ignore=shutil.ignore_patterns("build"))
    env = {
        "PATH": f"{CASTNN.parent}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": ROOT / "python",
        "CASTNN": "castnn",
        "CASTNN_CACHE": tmp_path / "cache",
    }
    return lambda text, folder: call("bash", "-ec", text, cwd=tmp_path / folder, env=env).stdout


@pytest.fixture
def run_sample(shell):
    def run(name, first_block=0):
        blocks = command_blocks(ROOT / "samples" / name / "README.md")
        return shell("".join(blocks[first_block:]), f"samples/{name}")

    return run


def digits_right(output):
    return int(re.search(r"(\d+) of 200", output)[1])


def test_readme(shell):
    # The last block names the reader's own models, as the embeddings and OCR samples do.
    setup, usage, _ = command_blocks(ROOT / "README.md")
    assert re.findall(r"^\S+", setup, re.MULTILINE) == ["tools/demo.sh", "tools/test.sh"]
    assert digits_right(call(ROOT / "tools/demo.sh").stdout) >= 190
    assert digits_right(shell(usage, ".")) >= 190


def test_digits(run_sample):
    assert digits_right(run_sample("digits")) >= 190


def test_browser(run_sample, tmp_path):
    run_sample("browser")
    circle = [[140 + 55 * np.sin(a), 140 - 95 * np.cos(a)] for a in np.linspace(0, 6.4, 20)]
    digits = {
        0: [np.round(circle).tolist()],
        3: [[[30, 20], [70, 15], [80, 35], [55, 60], [85, 80], [75, 110], [30, 110]]],
        4: [[[140, 40], [70, 170], [200, 170]], [[170, 100], [150, 250]]],
        7: [[[70, 50], [200, 50], [120, 240]], [[100, 140], [210, 140]]],
    }
    script = f"""
      const frame = document.body.appendChild(document.createElement("iframe"));
      frame.src = "index.html";
      const part = (id) => frame.contentDocument?.getElementById(id);
      while (!/Ready|not/.test(part("answer")?.value))
        await new Promise((go) => setTimeout(go, 20));
      const {{ left, top }} = part("pad").getBoundingClientRect();
      const point = (type, [x, y]) => part("pad").dispatchEvent(
        new PointerEvent(type, {{ clientX: left + x, clientY: top + y, bubbles: true }}));
      return {list(digits.values())}.map((strokes) => {{
        part("clear").click();
        for (const stroke of strokes) {{
          stroke.forEach((at, k) => point(k ? "pointermove" : "pointerdown", at));
          point("pointerup", stroke.at(-1));
          point("pointermove", [0, 0]);
        }}
        return part("answer").value;
      }});
    """
    answers = evaluate_in_chromium(tmp_path / "samples/browser", script)
    assert [answer[:11] for answer in answers] == [f"This is a {digit}" for digit in digits]


@pytest.mark.parametrize("language", ["rust", "go"])
def test_other_language(run_sample, tmp_path, language):
    assert run_sample(language).startswith("This is a 2")
    # A build that kept the old model would still say 2.
    path = tmp_path / "samples/digits/digits.onnx"
    model = onnx.load(path)
    for weight in model.graph.initializer:
        if weight.dims[0] == 10:
            rolled = np.roll(onnx.numpy_helper.to_array(weight), 3, 0)
            weight.CopyFrom(onnx.numpy_helper.from_array(rolled, weight.name))
    onnx.save(model, path)
    assert run_sample(language).startswith("This is a 5")


def test_the_page_on_rust_and_go_quotes_the_samples():
    page = (ROOT / "docs/rust-and-go.md").read_text()
    blocks = re.findall(r"^```(rust|go)\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    assert {language for language, _ in blocks} == {"rust", "go"}
    for language, block in blocks:
        files = (ROOT / "samples" / language).rglob("*.rs" if language == "rust" else "*.go")
        lines = {line.strip() for file in files for line in file.read_text().splitlines()}
        assert {line.strip() for line in block.splitlines()} <= lines


def test_wine(run_sample):
    in_python, in_c = map(int, re.findall(r"(\d+) of 40", run_sample("wine")))
    assert in_python == in_c >= 36


def test_bare_metal(run_sample, tmp_path):
    assert digits_right(run_sample("bare_metal")) >= 190
    image = "samples/bare_metal/build/digits.elf"
    symbols = call("arm-none-eabi-objdump", "-t", image, cwd=tmp_path).stdout
    assert re.search(r"^00100000 .* \.weights\s.* digits_weights$", symbols, re.MULTILINE)
    assert not re.search("malloc|sbrk|pthread", symbols)


def test_ray(run_sample):
    output = run_sample("ray")
    assert digits_right(output) >= 190
    assert "by 2 workers" in output


def test_embeddings(run_sample):
    scores, sentences = zip(
        *(line.split(None, 1) for line in run_sample("embeddings").splitlines()), strict=True
    )
    assert "dough" in sentences[0]
    assert float(scores[0]) > 0.3 > float(scores[1])


def draw_text(size, height, texts):
    """`texts` are by their top left corners."""
    picture = Image.new("RGB", size, "ivory")
    for corner, text in texts.items():
        ImageDraw.Draw(picture).text(corner, text, "navy", ImageFont.load_default(height))
    return picture


def test_ocr(run_sample, shell, tmp_path):
    def letters(text):  # The recogniser is unsure of spaces.
        return text.replace(" ", "").splitlines()

    folder = tmp_path / "samples/ocr"
    long = "The night train to Venice departs from track 7 at 21:45 on Mondays and Thursdays"
    page = {(30, 40): "Departures", (900, 36): "Page 12", (30, 130): long, (300, 230): "Thank you"}
    draw_text((1411, 333), 32, page).save(folder / "picture.png")
    assert letters(run_sample("ocr")) == letters(f"Departures Page 12\n{long}\nThank you")

    slanted = draw_text((420, 250), 30, {(50, 80): "Fresh bread every day", (50, 125): "Open at 6"})
    slanted.rotate(12, Image.Resampling.BICUBIC, fillcolor="ivory").save(folder / "slanted.png")
    draw_text((75, 29), 18, {(10, 3): "Exit 25"}).save(folder / "small.png")
    draw_text((5, 2000), 18, {}).save(folder / "blank.png")
    models = "build/rapidocr_onnxruntime/models"
    output = shell(f"python read.py {models} slanted.png small.png blank.png", "samples/ocr")
    assert letters(output) == letters("Fresh bread every day\nOpen at 6\nExit 25")


def read_wav(path):
    with wave.open(str(path)) as file:
        assert (file.getnchannels(), file.getsampwidth(), file.getframerate()) == (1, 2, 22050)
        return np.frombuffer(file.readframes(file.getnframes()), np.int16) / 32767


def log_spectra(audio):
    """Of 40 bands up to 7 kHz, for each 12 ms."""
    frames = np.lib.stride_tricks.sliding_window_view(audio, 1024)[::256] * np.hanning(1024)
    power = np.abs(np.fft.rfft(frames))[:, :320] ** 2
    return np.log(power.reshape(-1, 40, 8).sum(-1) + 1e-3)


def warped_distance(first, second):
    """The mean distance of two recordings' spectra, aligned by dynamic time warping."""
    costs = np.abs(log_spectra(first)[:, None] - log_spectra(second)).mean(-1)
    totals = np.cumsum(costs[0])
    for row in costs[1:]:
        totals = row + np.minimum(totals, np.append(np.inf, totals[:-1]))
        for k in range(1, len(row)):
            totals[k] = min(totals[k], totals[k - 1] + row[k])
    return totals[-1] / max(costs.shape)


def test_speech(run_sample, shell, tmp_path):
    """The noise differs from ONNX Runtime's, so its speech is compared by its spectra."""
    assert "seconds" in run_sample("speech")
    folder = tmp_path / "samples/speech"
    line = re.search(r'phonemes.txt "(.*)"', (folder / "README.md").read_text())[1]
    (voice,) = folder.rglob("*.onnx")
    table = json.loads(voice.with_suffix(".onnx.json").read_bytes())["phoneme_id_map"]

    def spoken(phonemes):
        ids = np.array([[table[phoneme][0] for phoneme in "_".join(f"^{phonemes}$")]])
        scales = np.float32([0, 1, 0])
        feed = {"input": ids, "input_lengths": np.array([ids.size]), "scales": scales}
        return reference(voice, feed)[0].ravel()

    ours = read_wav(folder / "build/fox.wav")
    shuffled = " ".join(reversed(line.rstrip(".").split())) + "."
    assert warped_distance(ours, spoken(line)) < 0.6 * warped_distance(ours, spoken(shuffled))

    for seed in (0, 1):
        shell(f'build/speak build/phonemes.txt "{line}" again.wav {seed}', "samples/speech")
        assert np.array_equal(read_wav(folder / "again.wav"), ours) == (seed == 0)


@pytest.mark.full
def test_chat(run_sample, shell, tmp_path):
    assert "Paris" in run_sample("chat")
    messages = ["My name is Alice.", "What is my name?", "word " * 300]
    messages += [f"Tell me about the number {number}." for number in range(8)]
    messages.append("What is the capital of Italy?")
    (tmp_path / "samples/chat/typed.txt").write_text("\n".join(messages))
    commands = """castnn compile build/onnx/model.onnx -o small --kv-cache 256 --last-token
        python chat.py small build/onnx/tokenizer.json --temperature 0 < typed.txt 2>&1"""
    answers = re.split(r"\[\d+ of 256 tokens.*", shell(commands, "samples/chat"))
    assert "Alice" in answers[1] and "too long for the cache" in answers[2]
    assert "the oldest messages are forgotten" in "".join(answers)
    assert "Rome" in answers[-2]


@pytest.mark.full
def test_transcribe(run_sample, shell, tmp_path):
    import soundfile
    import soxr

    def words(text):
        return re.findall("[a-z]+", text.lower())

    run_sample("speech")
    folder = tmp_path / "samples/transcribe"
    fox = read_wav(shutil.copy(tmp_path / "samples/speech/build/fox.wav", folder / "speech.wav"))
    assert {"quick", "over", "lazy"} <= set(words(run_sample("transcribe")))

    fast = soxr.resample(fox, 22050, 48000) / 2
    soundfile.write(folder / "stereo.wav", np.stack([0 * fast, fast], 1), 48000, "PCM_24")
    soundfile.write(folder / "phone.wav", soxr.resample(fox, 22050, 8000) / 2, 8000, "ULAW")
    soundfile.write(folder / "long.wav", np.r_[fox, np.zeros(22050 * 26), fox], 22050, "FLOAT")
    soundfile.write(folder / "empty.wav", np.zeros(0), 44100)
    command = "python transcribe.py build/whisper build stereo.wav phone.wav long.wav empty.wav"
    lines = shell(command, "samples/transcribe").splitlines()
    assert [words(line).count("lazy") for line in lines] == [1, 1, 2, 0]


def test_char_lstm(run_sample):
    stanza = re.search(
        r'b"""(.*?)"""', (ROOT / "samples/char_lstm/memorize.py").read_text(), re.DOTALL
    )
    assert run_sample("char_lstm") == stanza[1]


def test_opencl_buffers(run_sample):
    assert float(re.search(r"error is (\S+)\.", run_sample("opencl_buffers"))[1]) < 1e-4


def assert_top_five_match(output, folder):
    """Against ONNX Runtime on the photograph as Pillow decodes and scales it."""
    photo = Image.open(folder / "cat.jpg")
    left = (photo.width - photo.height) // 2
    square = photo.crop((left, 0, left + photo.height, photo.height))
    pixels = np.asarray(square.resize((224, 224), Image.Resampling.BICUBIC)) / 255
    image = ((pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)
    feed = {"image": image[None].astype(np.float32)}
    probabilities = reference(folder / "build/resnet50.onnx", feed)[0][0]
    labels = (folder / "build/labels.txt").read_text().splitlines()
    wanted = [labels[k] for k in np.argsort(-probabilities)[:5]]
    assert [line.partition("%  ")[2] for line in output.splitlines()[-5:]] == wanted


def test_photo_with_a_small_network(run_sample, tmp_path):
    # Stands in for the export, which needs PyTorch. It sees where each colour is in the picture.
    g = Graph()
    patches = g.AveragePool(
        g.input([1, 3, 224, 224], "image"), kernel_shape=[56, 56], strides=[56, 56]
    )
    g.output(g.Softmax(g.MatMul(g.Flatten(patches), g.normal(48, 1000))))
    folder = tmp_path / "samples/photo"
    (folder / "build").mkdir()
    onnx.save(g.model(), folder / "build/resnet50.onnx")
    (folder / "build/labels.txt").write_text("".join(f"class {k}\n" for k in range(1000)))
    assert_top_five_match(run_sample("photo", first_block=1), folder)


@pytest.mark.full
def test_photo_with_trained_resnet50(run_sample, tmp_path):
    output = run_sample("photo")
    assert "cat" in output.splitlines()[-5]
    assert_top_five_match(output, tmp_path / "samples/photo")
