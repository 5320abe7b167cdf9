// Draws the report of `castnn inspect`. Text from the model only ever becomes text nodes.
"use strict";

const report = JSON.parse(document.getElementById("report").textContent);
const kernels = report.kernels ?? [];
const timings = new Map((report.profile?.kernels ?? []).map((entry) => [entry.name, entry]));

const palette = ["#4477aa", "#ee6677", "#228833", "#ccaa22", "#33aacc", "#aa3377", "#ee7733", "#888"];
const algorithms = [...new Set(kernels.map((kernel) => kernel.algorithm))];
const colorOf = (algorithm) => palette[algorithms.indexOf(algorithm) % palette.length];

function append(parent, node, attributes, text) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  if (text !== undefined) node.textContent = text;
  return parent.appendChild(node);
}
const html = (parent, tag, text, attributes = {}) =>
  append(parent, document.createElement(tag), attributes, text);
const svg = (parent, tag, attributes, text) =>
  append(parent, document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, text);

function scaled(amount, units) {
  const step = Math.min(Math.max(Math.floor(Math.log10(amount) / 3), 0), units.length - 1);
  return `${Number((amount / 1000 ** step).toPrecision(3))} ${units[step]}`;
}
const bytes = (amount) => scaled(amount, ["B", "kB", "MB", "GB"]);
const seconds = (amount) => scaled(amount * 1e9, ["ns", "µs", "ms", "s"]);

function section(title, explanation) {
  html(document.body, "h2", title);
  if (explanation) html(document.body, "p", explanation);
}

function table(parent, rows) {
  const body = html(parent, "table");
  for (const cells of rows) {
    const row = html(body, "tr");
    for (const cell of cells) html(row, "td", cell);
  }
}

function legend() {
  const line = html(document.body, "p", undefined, { class: "legend" });
  for (const algorithm of algorithms) {
    const entry = html(line, "span");
    html(entry, "b", "● ", { style: `color: ${colorOf(algorithm)}` });
    entry.append(algorithm);
    line.append(" ");
  }
}

/// Highlights a kernel in every chart, and shows what is known about it.
function choose(index) {
  for (const node of document.querySelectorAll("[data-kernel]"))
    node.classList.toggle("chosen", Number(node.dataset.kernel) === index);
  const kernel = kernels[index];
  const timing = timings.get(kernel.name);
  const details = document.getElementById("details");
  details.replaceChildren();
  html(details, "h3", kernel.name);
  table(details, [
    ["Nodes", kernel.nodes.join(", ")],
    ["Result", kernel.result],
    ["Algorithm", kernel.algorithm],
    ...(timing ? [["Time", seconds(timing.seconds)]] : []),
    ...(timing?.gflops === undefined ? [] : [["Rate", `${timing.gflops.toFixed(1)} GFLOP/s`]]),
    ...(kernel.schedule ? [["Schedule", kernel.schedule]] : []),
    ...Object.entries(kernel.rejected).map(([name, reason]) => [`Not ${name}`, reason]),
  ]);
}

function linkToKernel(node, index, tooltip) {
  node.dataset.kernel = index;
  svg(node, "title", {}, tooltip);
  node.addEventListener("click", () => {
    choose(index);
    document.querySelector(".row.chosen")?.scrollIntoView({ block: "nearest" });
  });
}

/// A frame with labelled axes. An axis is {title, place: value to 0..1, ticks, label}.
function chart(id, across, up) {
  const [left, right, top, bottom] = [78, 1080, 24, 300];
  const frame = svg(document.body, "svg", { id, class: "chart", viewBox: "0 0 1100 340" });
  const x = (value) => left + across.place(value) * (right - left);
  const y = (value) => bottom - up.place(value) * (bottom - top);
  const label = (x, y, anchor, text) =>
    svg(frame, "text", { x, y, "text-anchor": anchor, class: "dim" }, text);
  for (const tick of across.ticks) {
    svg(frame, "line", { x1: x(tick), x2: x(tick), y1: top, y2: bottom, class: "grid" });
    label(x(tick), bottom + 16, "middle", across.label(tick));
  }
  for (const tick of up.ticks) {
    svg(frame, "line", { x1: left, x2: right, y1: y(tick), y2: y(tick), class: "grid" });
    label(left - 8, y(tick) + 4, "end", up.label(tick));
  }
  label((left + right) / 2, bottom + 34, "middle", across.title);
  label(left - 8, top - 12, "end", up.title);
  return { frame, x, y };
}

function linearAxis(title, most, label = String) {
  const power = 10 ** Math.floor(Math.log10(Math.max(most / 6, 1)));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((step) => most / step <= 6);
  const ticks = Array.from({ length: Math.floor(most / step) + 1 }, (_, k) => k * step);
  return { title, label, ticks, place: (value) => value / most };
}

function logAxis(title, values) {
  const low = Math.floor(Math.log10(Math.min(...values)));
  const high = Math.floor(Math.log10(Math.max(...values))) + 1;
  const ticks = Array.from({ length: high - low + 1 }, (_, k) => Number(`1e${low + k}`));
  const place = (value) => (Math.log10(value) - low) / (high - low);
  return { title, label: String, ticks, place };
}

function drawSummary() {
  document.title = `${report.model} - castnn`;
  html(document.body, "h1", report.model);
  const operators = Object.entries(report.operators).sort((a, b) => b[1] - a[1]);
  html(document.body, "p", operators.map(([name, count]) => `${count} ${name}`).join(", "));
  const row = (kind) => (value) => [kind, value.name, `${value.type}[${value.shape?.join(", ") ?? "..."}]`];
  table(document.body, [
    ...report.inputs.map(row("Input")),
    ...report.outputs.map(row("Output")),
    ...(report.target ? [["Target", report.target]] : []),
  ]);
  if (report.problems.length) section("Why it does not compile");
  for (const problem of report.problems) html(document.body, "pre", problem);
}

function drawRanges({ ranges, at_bound }) {
  const text = ({ low, high, step }) =>
    low === high ? `${low}` : `${low}..${high}${step === 1 ? "" : `/${step}`}`;
  section("Ranges", "The shapes and the arena below are at the top of each range.");
  table(document.body, ranges.map((input) => [input.name, `[${input.ranges.map(text).join(", ")}]`]));
  section("Ops that run at their bounds", at_bound.length
    ? "These take as long for small inputs as for the largest."
    : "No op runs at its bound.");
  table(document.body, at_bound.map((kernel) => [kernel.name, kernel.nodes.join(", ")]));
}

function drawRoofline({ kernels: timed, roofline, threads, median_seconds }) {
  const points = timed.filter((entry) => entry.flops > 0 && entry.bytes > 0 && entry.seconds > 0);
  if (!points.length) return;
  section("Roofline", `One run takes ${seconds(median_seconds)} on ${threads} ` +
    `${threads === 1 ? "thread" : "threads"}. ` +
    "A circle's area is its kernel's time. Winograd is credited with the work of a direct " +
    "convolution, so it can pass the roof.");
  const intensity = (entry) => entry.flops / entry.bytes;
  const ridge = roofline ? [roofline.gflops / roofline.gbytes_per_second] : [];
  const across = logAxis("FLOP per byte", [...points.map(intensity), ...ridge]);
  const peak = roofline ? [roofline.gflops] : [];
  const up = logAxis("GFLOP/s", [...points.map((entry) => entry.gflops), ...peak]);
  const { frame, x, y } = chart("roofline", across, up);
  if (roofline) {
    const start = Math.max(across.ticks[0], up.ticks[0] / roofline.gbytes_per_second);
    const roof = (at) => `${x(at)},${y(Math.min(roofline.gflops, at * roofline.gbytes_per_second))}`;
    const end = across.ticks.at(-1);
    svg(frame, "polyline", { class: "edge", points: [start, ridge[0], end].map(roof).join(" ") });
    svg(frame, "text", { x: x(end), y: y(roofline.gflops) - 6, "text-anchor": "end" },
      `${roofline.gflops.toFixed(0)} GFLOP/s, ${roofline.gbytes_per_second.toFixed(0)} GB/s`);
  }
  const longest = Math.max(...points.map((entry) => entry.seconds));
  for (const entry of points) {
    const index = kernels.findIndex((kernel) => kernel.name === entry.name);
    const circle = svg(frame, "circle", {
      cx: x(intensity(entry)), cy: y(entry.gflops), r: 2 + 12 * Math.sqrt(entry.seconds / longest),
      fill: colorOf(entry.algorithm), "fill-opacity": 0.6, class: "mark",
    });
    linkToKernel(circle, index, `${entry.name}: ${seconds(entry.seconds)}`);
  }
  legend();
}

function drawArena({ arena_bytes, peak_live_bytes, buffers }) {
  section("Arena over time", `The arena is ${bytes(arena_bytes)}, and at most ` +
    `${bytes(peak_live_bytes)} is needed at once. A box is a value, from the kernel that writes ` +
    "it to the last that reads it. Boxes overlap where a kernel overwrites its operand, and " +
    "where the parts of a concatenation interleave.");
  if (!arena_bytes) return;
  const { frame, x, y } =
    chart("arena", linearAxis("Kernel", kernels.length), linearAxis("Offset", arena_bytes, bytes));
  for (const { offset, bytes: size, first, last } of buffers) {
    const box = svg(frame, "rect", {
      x: x(first), width: Math.max(x(last + 1) - x(first) - 1, 0.5),
      y: y(offset + size), height: Math.max(y(offset) - y(offset + size) - 1, 1),
      fill: colorOf(kernels[first].algorithm), "fill-opacity": 0.75, class: "mark",
    });
    linkToKernel(box, first, `${kernels[first].name}: ${bytes(size)}`);
  }
  legend();
}

drawSummary();
if (report.ranges?.length) drawRanges(report);
if (kernels.length) {
  if (report.profile) drawRoofline(report.profile);
  drawArena(report.memory);
  drawKernelList();
}
