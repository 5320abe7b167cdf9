// Loads the bundle's WebAssembly and weights, and runs its model. The .d.mts beside it has the API.
// SPDX-License-Identifier: MIT-0

const files = {/* files */};

/** The library refused or failed. `status` is the C API's `castnn_status`. */
export class CastnnError extends Error {
  constructor(message, status) {
    super(message);
    this.name = "CastnnError";
    this.status = status;
  }
}

const OUT_OF_MEMORY = 2;
const PAGE = 65536;
const ALIGNMENT = 64;
const WEIGHTS_HEADER = 64;
const MAX_RANK = 8;
// Offsets into castnn_tensor and castnn_options.
const TENSOR = { data: 0, bytes: 4, dtype: 8, rank: 12, dims: 16, size: 80 };
const OPTIONS = { workspace: 8, weights: 28, skipWeightsCheck: 64, seed: 72, size: 80 };

const numbers = (name, array) => ({ name, array, bits: 8 * array.BYTES_PER_ELEMENT });
// JavaScript has no array of these, so they come as their bits.
const encoded = (name, bits) => ({ name, array: bits > 8 ? Uint16Array : Uint8Array, bits, raw: true });
/** By ONNX's number. A string is an address and a size. */
const TYPES = {
  1: numbers("float32", Float32Array),
  2: numbers("uint8", Uint8Array),
  3: numbers("int8", Int8Array),
  4: numbers("uint16", Uint16Array),
  5: numbers("int16", Int16Array),
  6: numbers("int32", Int32Array),
  7: numbers("int64", BigInt64Array),
  8: { name: "string", array: Uint32Array, bits: 64 },
  9: numbers("bool", Uint8Array),
  10: encoded("float16", 16),
  11: numbers("float64", Float64Array),
  12: numbers("uint32", Uint32Array),
  13: numbers("uint64", BigUint64Array),
  16: encoded("bfloat16", 16),
  17: encoded("float8e4m3fn", 8),
  18: encoded("float8e4m3fnuz", 8),
  19: encoded("float8e5m2", 8),
  20: encoded("float8e5m2fnuz", 8),
  21: encoded("uint4", 4),
  22: encoded("int4", 4),
  23: encoded("float4e2m1", 4),
  24: encoded("float8e8m0", 8),
  25: encoded("uint2", 2),
  26: encoded("int2", 2),
  27: encoded("float6e2m3", 6),
  28: encoded("float6e3m2", 6),
};
const SAME_BITS = { Uint8ClampedArray: "uint8", Float16Array: "float16" };

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
const countOf = (dims) => dims.reduce((count, size) => count * size, 1);
const bytesOf = (type, dims) => Math.ceil((countOf(dims) * type.bits) / 8);
const asBytes = (view) => new Uint8Array(view.buffer, view.byteOffset, view.byteLength);

/** The module's memory, handed out from its end. A view lasts only until the next `take`. */
class Heap {
  constructor(memory) {
    this.memory = memory;
    this.top = memory.buffer.byteLength;
  }

  take(bytes) {
    const start = this.top;
    const end = start + Math.ceil(bytes / ALIGNMENT) * ALIGNMENT;
    const missing = end - this.memory.buffer.byteLength;
    try {
      if (missing > 0) this.memory.grow(Math.ceil(missing / PAGE));
    } catch {
      throw new CastnnError(`WebAssembly's memory cannot grow to ${end} bytes`, OUT_OF_MEMORY);
    }
    this.top = end;
    return start;
  }

  copyIn(view) {
    const start = this.take(view.byteLength);
    this.bytes(start, view.byteLength).set(asBytes(view));
    return start;
  }

  /** Gives back what `use` takes. */
  borrow(use) {
    const top = this.top;
    try {
      return use();
    } finally {
      this.top = top;
    }
  }

  bytes(start, count) {
    return new Uint8Array(this.memory.buffer, start, count);
  }

  words(start, count) {
    return new Uint32Array(this.memory.buffer, start, count);
  }

  longs(start, count) {
    return new BigInt64Array(this.memory.buffer, start, count);
  }
}

/** `data` as the typed array of `type`. No value changes, but for the rounding to float32. */
function elementsOf(data, type, what) {
  const kind = data?.[Symbol.toStringTag];
  if (kind === type.array.name || SAME_BITS[kind] === type.name) return data;
  if (!Array.isArray(data) || type.raw) {
    const given = kind ?? (Array.isArray(data) ? "Array" : typeof data);
    throw new TypeError(`${what} is ${type.name}: give its data as a ${type.array.name}, not ${given}`);
  }
  const elements = new type.array(data.length);
  const isWhole = !type.name.startsWith("float");
  const convert = isWhole && type.bits === 64 ? BigInt : Number;
  for (let i = 0; i < data.length; ++i) {
    const value = data[i];
    const isExact = typeof value === "bigint" || typeof value === "boolean";
    const suits = isExact || (isWhole ? Number.isSafeInteger(value) : typeof value === "number");
    if (suits) elements[i] = convert(value);
    if (!suits || (isWhole && elements[i] != value) || (type.name === "bool" && value > 1))
      throw new TypeError(`${what} is ${type.name}, and element ${i} is not: ${String(value)}`);
  }
  return elements;
}

function describe({ name, dtype, shape, ranges, labels }) {
  return { name, type: TYPES[dtype].name, dims: shape, ...(ranges && { ranges }), ...(labels && { labels }) };
}

class Model {
  #session;
  #model;

  constructor(session, model) {
    this.#session = session;
    this.#model = model;
    this.inputs = model.inputs.map(describe);
    this.outputs = model.outputs.map(describe);
    this.metadata = model.metadata;
    this.capacity = model.capacity;
    this.relaxedSimd = session.relaxedSimd;
  }

  run(feeds) {
    const { heap } = this.#session;
    const { inputs, outputs } = this.#tensorsFor(feeds);
    return heap.borrow(() => {
      const table = heap.take((inputs.length + outputs.length) * TENSOR.size);
      const entry = (number) => table + number * TENSOR.size;
      heap.bytes(table, heap.top - table).fill(0);
      inputs.forEach((input, i) => this.#write(entry(i), input, feeds[input.name]));

      const arrays = [table, inputs.length, entry(inputs.length), outputs.length];
      this.#check("output_shapes", ...arrays);
      const entries = outputs.map((_, i) => entry(inputs.length + i));
      for (const at of entries) {
        const data = heap.take(heap.words(at + TENSOR.bytes, 1)[0]);
        heap.words(at + TENSOR.data, 1)[0] = data;
      }
      this.#check("run_tensors", ...arrays);
      return Object.fromEntries(outputs.map(({ name }, i) => [name, this.#read(entries[i])]));
    });
  }

  get length() {
    return this.capacity && Number(this.#call("length"));
  }

  truncate(tokens) {
    this.#check("truncate", BigInt(tokens));
  }

  saveState() {
    const { heap } = this.#session;
    const bytes = this.#call("state_bytes") >>> 0;
    return heap.borrow(() => {
      const buffer = heap.take(bytes);
      this.#check("save_state", buffer, bytes);
      return heap.bytes(buffer, bytes).slice();
    });
  }

  restoreState(saved) {
    const { heap } = this.#session;
    const bytes = ArrayBuffer.isView(saved) ? saved : new Uint8Array(saved);
    heap.borrow(() => this.#check("restore_state", heap.copyIn(bytes), bytes.byteLength));
  }

  resetState() {
    this.#check("reset_state");
  }

  #call(name, ...rest) {
    const exported = this.#session.exports[`${this.#model.prefix}_${name}`];
    if (!exported) throw new TypeError(`${name} is for a model with --kv-cache or --state`);
    return exported(this.#session.handle, ...rest);
  }

  #check(name, ...rest) {
    this.#session.check(this.#call(name, ...rest));
  }

  /** Without the `--state` pairs if `feeds` has none of them: the session then keeps its own. */
  #tensorsFor(feeds) {
    let { inputs, outputs } = this.#model;
    const given = Object.keys(feeds ?? {}).filter((name) => feeds[name] !== undefined);
    const names = inputs.map(({ name }) => name);
    const unknown = given.find((name) => !names.includes(name));
    if (unknown !== undefined)
      throw new TypeError(`the model has no input '${unknown}'; run takes { ${names.join(", ")} }`);
    const states = inputs.filter((input) => "state_output" in input);
    if (!states.some(({ name }) => given.includes(name))) {
      inputs = inputs.filter((input) => !states.includes(input));
      outputs = outputs.filter((_, i) => !states.some((state) => state.state_output === i));
    }
    const missing = inputs.find(({ name }) => !given.includes(name));
    if (missing) throw new TypeError(`input '${missing.name}' is missing`);
    return { inputs, outputs };
  }

  #write(at, input, feed) {
    const { heap } = this.#session;
    const type = TYPES[input.dtype];
    const what = `input '${input.name}'`;
    const isBare = Array.isArray(feed) || ArrayBuffer.isView(feed);
    const data = isBare ? feed : feed?.data;
    const stated = isBare ? undefined : feed?.dims;
    if (!stated && input.ranges) throw new TypeError(`${what} varies in size: give { data, dims }`);
    const dims = Array.from(stated ?? input.shape, Number);
    if (dims.length > MAX_RANK || !dims.every((size) => Number.isSafeInteger(size) && size >= 0))
      throw new TypeError(`${what} has the dims [${stated}], which are no shape`);

    const elements = type.name === "string" ? this.#strings(data, what) : elementsOf(data, type, what);
    if (elements.byteLength !== bytesOf(type, dims))
      throw new TypeError(`${what} has ${data.length} elements, which do not make the dims [${dims}]`);
    const address = heap.copyIn(elements);
    heap.words(at, 4).set([address, elements.byteLength, input.dtype, dims.length]);
    heap.longs(at + TENSOR.dims, dims.length).set(dims.map(BigInt));
  }

  #strings(data, what) {
    if (!Array.isArray(data) || !data.every((text) => typeof text === "string"))
      throw new TypeError(`${what} takes an array of strings`);
    const texts = data.map((text) => encoder.encode(text));
    return Uint32Array.from(texts.flatMap((text) => [this.#session.heap.copyIn(text), text.length]));
  }

  #read(at) {
    const { heap } = this.#session;
    const [address, , dtype, rank] = heap.words(at, 4);
    const type = TYPES[dtype];
    const dims = Array.from(heap.longs(at + TENSOR.dims, rank), Number);
    const data = new type.array(heap.bytes(address, bytesOf(type, dims)).slice().buffer);
    if (type.name !== "string") return { data, dims, type: type.name };
    const text = (_, i) => decoder.decode(heap.bytes(data[2 * i], data[2 * i + 1]));
    return { data: Array.from({ length: countOf(dims) }, text), dims, type: type.name };
  }
}

/** An instance of the module, with its one C session. */
class Session {
  handle = 0;

  constructor(module, exports, relaxedSimd) {
    const [section] = WebAssembly.Module.customSections(module, "castnn");
    if (!section) throw new TypeError("castnn did not write this WebAssembly module");
    this.bundle = JSON.parse(decoder.decode(section));
    this.exports = exports;
    this.relaxedSimd = relaxedSimd;
    this.heap = new Heap(exports.memory);
    exports._initialize();
  }

  /** Each piece goes straight to its place, so the weights are never in memory twice. */
  async receiveWeights(response, onProgress) {
    const total = WEIGHTS_HEADER + this.bundle.weight_bytes;
    const start = this.heap.take(total);
    const reader = response.body.getReader();
    let received = 0;
    for (let piece; !(piece = await reader.read()).done; ) {
      const bytes = piece.value.subarray(0, total - received);
      this.heap.bytes(start + received, bytes.length).set(bytes);
      received += bytes.length;
      onProgress?.(received, total);
    }
    return [start, received];
  }

  create(weights, { seed = 0, checkWeights = true }) {
    const { heap } = this;
    const options = heap.take(OPTIONS.size);
    const result = heap.take(4);
    const bytes = this.#call("workspace_bytes", 0) >>> 0;
    const workspace = heap.take(bytes);
    heap.words(options, 1)[0] = OPTIONS.size;
    heap.words(options + OPTIONS.workspace, 2).set([workspace, bytes]);
    heap.words(options + OPTIONS.weights, 2).set(weights);
    heap.words(options + OPTIONS.skipWeightsCheck, 1)[0] = checkWeights ? 0 : 1;
    heap.longs(options + OPTIONS.seed, 1)[0] = BigInt(seed);
    const status = this.#call("create", options, result);
    this.handle = heap.words(result, 1)[0];
    this.check(status);
  }

  check(status) {
    if (status === 0) return;
    const text = this.heap.bytes(this.#call("error", this.handle) >>> 0);
    throw new CastnnError(decoder.decode(text.subarray(0, text.indexOf(0))), status);
  }

  #call(name, ...rest) {
    return this.exports[`${this.bundle.name}_${name}`](...rest);
  }
}

/** A response for whatever stands for a file. `fetch` reads no local one. */
async function open(promised) {
  const source = await promised;
  const isPlace = typeof source === "string" || source instanceof URL;
  if (isPlace && globalThis.process?.versions?.node && !/^(https?|data|blob):/.test(source)) {
    const builtIn = "node:fs/promises"; // In a variable, bundlers leave it alone.
    const fs = await import(/* webpackIgnore: true */ /* @vite-ignore */ builtIn);
    const file = await fs.open(/^file:/.test(source) ? new URL(source) : source);
    return new Response(file.createReadStream({ highWaterMark: 1 << 20 }));
  }
  const response = isPlace ? await fetch(source) : source instanceof Response ? source : new Response(source);
  if (!response.ok) throw new Error(`cannot load ${response.url}: HTTP status ${response.status}`);
  return response;
}

/** Whether the engine takes a function with `f32x4.relaxed_madd`. */
function hasRelaxedSimd() {
  const header = [0, 97, 115, 109, 1, 0, 0, 0];
  const fromVectorToVector = [1, 6, 1, 96, 1, 123, 1, 123, 3, 2, 1, 0];
  const body = [10, 13, 1, 11, 0, 32, 0, 32, 0, 32, 0, 253, 133, 2, 11];
  return WebAssembly.validate(Uint8Array.of(...header, ...fromVectorToVector, ...body));
}

async function instantiate({ wasm, relaxedSimd = true }) {
  const relaxed = !wasm && relaxedSimd && files.relaxed !== null && hasRelaxedSimd();
  const source = await (wasm ?? (relaxed ? files.relaxed : files.wasm));
  const module =
    source instanceof WebAssembly.Module
      ? source
      : await WebAssembly.compile(await (await open(source)).arrayBuffer());
  const { exports } = await WebAssembly.instantiate(module);
  return new Session(module, exports, relaxed);
}

export async function load(options = {}) {
  const source = options.weights ?? files.weights;
  const [session, response] = await Promise.all([instantiate(options), source && open(source)]);
  const weights = response ? await session.receiveWeights(response, options.onProgress) : [0, 0];
  session.create(weights, options);
  const models = session.bundle.models.map((model) => [model.name, new Model(session, model)]);
  return models[0][0] ? Object.fromEntries(models) : models[0][1];
}
