// Collects the strokes on the pad, and has the network read them.
const [pad, chances, clear, answer] = ["pad", "chances", "clear", "answer"].map((id) =>
  document.getElementById(id),
);
const meters = Array.from({ length: 10 }, (_, digit) => {
  const label = chances.appendChild(document.createElement("label"));
  label.append(String(digit), document.createElement("meter"));
  return label.lastChild;
});
let strokes = [];

const model = await import("./build/digits.mjs")
  .then(({ load }) => load())
  .catch((error) => {
    answer.value = `The model did not load: ${error.message}`;
    throw error;
  });

function paint(canvas, lineWidth, place) {
  const pen = canvas.getContext("2d");
  pen.clearRect(0, 0, canvas.width, canvas.height);
  Object.assign(pen, { lineWidth, lineCap: "round", lineJoin: "round" });
  pen.beginPath();
  for (const stroke of strokes) {
    pen.moveTo(...place(stroke[0]));
    for (const point of stroke) pen.lineTo(...place(point));
  }
  pen.stroke();
  return pen;
}

/** As the training data was made: the digit fills the height of 32 x 32 dots, and each pixel of the
 * 8 x 8 image is the share of ink among 4 x 4 of them. */
function asImage() {
  const [side, widest, lineWidth] = [32, 22, 5];
  const [across, down] = [0, 1].map((axis) => {
    const places = strokes.flat().map((point) => point[axis]);
    const [least, most] = [Math.min(...places), Math.max(...places)];
    return { middle: (least + most) / 2, size: Math.max(most - least, 1) };
  });
  const tall = (side - lineWidth) / down.size;
  const wide = Math.min(tall, (widest - lineWidth) / across.size);
  const dots = paint(new OffscreenCanvas(side, side), lineWidth, ([x, y]) => [
    side / 2 + (x - across.middle) * wide,
    side / 2 + (y - down.middle) * tall,
  ]).getImageData(0, 0, side, side).data;

  const image = new Float32Array(64);
  for (let y = 0; y < side; ++y)
    for (let x = 0; x < side; ++x) image[(y >> 2) * 8 + (x >> 2)] += dots[4 * (y * side + x) + 3] / 255 / 16;
  return image;
}

function update() {
  paint(pad, 18, (point) => point);
  if (strokes.length === 0) {
    for (const meter of meters) meter.value = 0;
    answer.value = "Ready.";
    return;
  }
  const { probabilities } = model.run({ image: { data: asImage(), dims: [1, 1, 8, 8] } });
  meters.forEach((meter, digit) => (meter.value = probabilities.data[digit]));
  const best = Math.max(...probabilities.data);
  answer.value = `This is a ${probabilities.data.indexOf(best)} (${Math.round(100 * best)}% sure).`;
}

function addPoint(event) {
  const corner = pad.getBoundingClientRect();
  strokes.at(-1).push([event.clientX - corner.left, event.clientY - corner.top]);
  update();
}

let isDrawing = false;
pad.onpointerdown = (event) => {
  isDrawing = true;
  strokes.push([]);
  addPoint(event);
};
pad.onpointermove = (event) => isDrawing && addPoint(event);
window.onpointerup = window.onpointercancel = () => (isDrawing = false);
clear.onclick = () => {
  strokes = [];
  update();
};
update();
