// The body of javascript.py's function of this name.
const byteAt = (hex, at) => parseInt(hex.slice(2 * at, 2 * at + 2), 16);
const fromHex = (hex) => Uint8Array.from({ length: hex.length / 2 }, (_, at) => byteAt(hex, at));
const toHex = (buffer) =>
  Array.from(new Uint8Array(buffer), (byte) => byte.toString(16).padStart(2, "0")).join("");

const model = await load({ relaxedSimd: relaxed });
if (model.relaxedSimd !== relaxed) throw new Error("the loader took the other module");
const tensors = given.map(([name, { dims, strings, array, hex }]) => {
  return [name, { data: strings ?? new globalThis[array](fromHex(hex).buffer), dims }];
});
const outputs = model.run(Object.fromEntries(tensors));
return model.outputs.map(({ name }) => {
  const { data, dims } = outputs[name];
  return Array.isArray(data) ? { dims, strings: data } : { dims, hex: toHex(data.buffer) };
});
