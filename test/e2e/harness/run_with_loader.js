// The body of javascript.py's function of this name.
const model = await load({ relaxedSimd: relaxed });
assert.equal(model.relaxedSimd, relaxed);
const tensors = given.map(([name, { dims, strings, array, hex }]) => {
  const data = strings ?? new globalThis[array](Uint8Array.from(Buffer.from(hex, "hex")).buffer);
  return [name, { data, dims }];
});
const outputs = model.run(Object.fromEntries(tensors));
return model.outputs.map(({ name }) => {
  const { data, dims } = outputs[name];
  return Array.isArray(data) ? { dims, strings: data } : { dims, hex: Buffer.from(data.buffer).toString("hex") };
});
