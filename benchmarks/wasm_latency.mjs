// Prints the median seconds of a run of a WebAssembly bundle, through its loader.
//
// usage: node wasm_latency.mjs LOADER SECONDS [strict]
import { pathToFileURL } from "node:url";

const [loader, seconds, strict] = process.argv.slice(2);
const { load } = await import(pathToFileURL(loader));
const model = await load({ relaxedSimd: !strict });

function randomInput({ name, type, dims }) {
  const length = dims.reduce((count, size) => count * size, 1);
  const draw = type === "int64" ? () => BigInt(Math.floor(Math.random() * 255)) : Math.random;
  return [name, (type === "int64" ? BigInt64Array : Float32Array).from({ length }, draw)];
}

function runFor(milliseconds, feeds) {
  const times = [];
  for (const end = performance.now() + milliseconds; times.length < 3 || performance.now() < end; ) {
    const start = performance.now();
    model.run(feeds);
    times.push(performance.now() - start);
  }
  return times.sort((a, b) => a - b);
}

const feeds = Object.fromEntries(model.inputs.map(randomInput));
runFor(300, feeds); // Meanwhile the engine optimises the kernels.
const times = runFor(1000 * seconds, feeds);
console.log(times[times.length >> 1] / 1000);
