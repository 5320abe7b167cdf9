// The page's list of kernels, which can be searched and sorted. Page.js has its helpers.
"use strict";

/// The whole parts of a path, such as "/model/layers.", that all of `names` start with.
function sharedStart(names) {
  let start = names[0] ?? "";
  for (const name of names)
    while (!name.startsWith(start)) start = start.slice(0, -1);
  return start.slice(0, Math.max(start.lastIndexOf("/"), start.lastIndexOf(".")) + 1);
}

/// Names differ anywhere, so nothing is cut from them but what the list has shown already.
function nodesLabel(nodes, common) {
  const most = 4;
  const names = nodes.map((name) => name.slice(common.length));
  const shown = names.slice(0, most).map((name, k) => {
    const repeated = k ? sharedStart([names[k - 1], name]).length : 0;
    return repeated > 1 ? `…${name.slice(repeated - 1)}` : name;
  });
  return shown.join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");
}

/// A column sorts by its `key`, or else by its text.
function kernelColumns(common) {
  const time = (kernel) => timings.get(kernel.name)?.seconds;
  const sizes = (kernel) => kernel.result.split("[")[1].match(/\d+/g) ?? [];
  return [
    { title: "Kernel", text: (kernel) => kernel.name, key: (_, index) => index },
    { title: "Algorithm", text: (kernel) => kernel.algorithm },
    {
      title: "Result", text: (kernel) => kernel.result, largestFirst: true,
      key: (kernel) => sizes(kernel).reduce((count, size) => count * size, 1),
    },
    ...(timings.size ? [{
      title: "Time", text: (kernel) => (time(kernel) ? seconds(time(kernel)) : ""),
      key: (kernel) => time(kernel) ?? 0, largestFirst: true,
    }] : []),
    { title: "ONNX nodes", text: (kernel) => nodesLabel(kernel.nodes, common) },
  ];
}

/// `shown` has the numbers of the kernels in the list. The edges make sense only for all, in order.
function drawEdges(frame, rows, shown) {
  const spine = 66;
  const middles = new Map(shown.map((index) => [index, rows[index].offsetTop + 12]));
  const isWhole = shown.length === kernels.length && shown.every((index, k) => index === k);
  frame.replaceChildren();
  for (const index of isWhole ? shown : [])
    for (const source of kernels[index].reads) {
      const bulge = spine - Math.min(18 * Math.log2(Math.abs(index - source)), 85);
      const [from, to] = [middles.get(source), middles.get(index)];
      const d = `M${spine},${from} C${bulge},${from} ${bulge},${to} ${spine},${to}`;
      svg(frame, "path", { d, class: "edge" });
    }
  for (const [index, cy] of middles)
    svg(frame, "circle", { cx: spine, cy, r: 5, fill: colorOf(kernels[index].algorithm) });
}

function drawKernelList() {
  const common = sharedStart(kernels.flatMap((kernel) => kernel.nodes));
  section("Fused graph", "Kernels in the order they run; a line joins each to those it reads. " +
    "Choose one to see why it got its algorithm, or a heading to sort by it." +
    (common ? ` Every node's name starts with "${common}".` : ""));
  const search = html(document.body, "input", undefined, {
    id: "search", type: "search", placeholder: "Search kernels, algorithms, shapes and nodes",
    "aria-label": "Search",
  });
  const count = html(document.body, "output");
  const holder = html(document.body, "div", undefined, { id: "graph" });
  const list = html(holder, "div", undefined, { id: "list" });
  html(holder, "div", undefined, { id: "details" });
  const grid = html(list, "table");
  const [head, body] = [html(html(grid, "thead"), "tr"), html(grid, "tbody")];
  const frame = svg(list, "svg", {});

  const columns = kernelColumns(common);
  const rows = kernels.map((kernel, index) => {
    const row = html(body, "tr", undefined, { class: "row", "data-kernel": index });
    for (const column of columns) html(row, "td", column.text(kernel));
    row.addEventListener("click", () => choose(index));
    return row;
  });
  const texts = kernels.map(({ name, algorithm, result, nodes }) =>
    [name, algorithm, result, ...nodes].join(" ").toLowerCase());
  const collator = new Intl.Collator("en", { numeric: true });
  let [sortedBy, descending, shown] = [columns[0], false, []];

  function update() {
    const words = search.value.toLowerCase().split(/\s+/);
    const keys = kernels.map(sortedBy.key ?? sortedBy.text);
    const compare = sortedBy.key ? (a, b) => a - b : collator.compare;
    shown = [...kernels.keys()]
      .filter((index) => words.every((word) => texts[index].includes(word)))
      .sort((a, b) => compare(keys[a], keys[b]) * (descending ? -1 : 1));
    for (const row of rows) row.hidden = true;
    for (const index of shown) body.appendChild(rows[index]).hidden = false;
    for (const column of columns)
      column.heading.ariaSort = column !== sortedBy ? "none" : descending ? "descending" : "ascending";
    count.textContent = `${shown.length} of ${kernels.length} kernels`;
    drawEdges(frame, rows, shown);
  }

  for (const column of columns) {
    column.heading = html(head, "th");
    html(column.heading, "button", column.title).addEventListener("click", () => {
      descending = column === sortedBy ? !descending : Boolean(column.largestFirst);
      sortedBy = column;
      update();
    });
  }
  search.addEventListener("input", update);
  new ResizeObserver(() => drawEdges(frame, rows, shown)).observe(list);
  choose(0);
  update();
}
