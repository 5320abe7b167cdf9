// The types of the loader beside this file.
// SPDX-License-Identifier: MIT-0

/** What `load` gives: the model, or each of several by its name. */
export type Model = /* model */ unknown;

/** Fetches the code and the weights, or under Node reads them, and makes a session. */
export function load(options?: LoadOptions): Promise<Model>;

/** A URL, under Node also a path, or the file's contents. */
export type Source = string | URL | Response | Blob | ReadableStream | ArrayBuffer | ArrayBufferView;

export interface LoadOptions {
  /** Both are by default the files beside the loader. */
  weights?: Source | Promise<Source>;
  wasm?: Source | WebAssembly.Module | Promise<Source | WebAssembly.Module>;
  /** With false, results are the same bit for bit in every engine. */
  relaxedSimd?: boolean;
  /** Is called as the weights arrive, with their bytes. */
  onProgress?: (received: number, total: number) => void;
  /** With false, the weights' checksum is not compared. */
  checkWeights?: boolean;
  /** Decides the random numbers that the model draws. */
  seed?: number | bigint;
}

interface Arrays {
  float32: Float32Array;
  float64: Float64Array;
  int8: Int8Array;
  int16: Int16Array;
  int32: Int32Array;
  int64: BigInt64Array;
  uint8: Uint8Array;
  uint16: Uint16Array;
  uint32: Uint32Array;
  uint64: BigUint64Array;
  bool: Uint8Array;
  string: string[];
}

/** Types that JavaScript lacks come as their bits, packed as in ONNX's `raw_data`. */
export type Data<Type> = Type extends keyof Arrays
  ? Arrays[Type]
  : Type extends "float16" | "bfloat16"
    ? Uint16Array
    : Uint8Array;

/** Row-major. An output's data is the caller's own. */
export interface Tensor<Type> {
  data: Data<Type>;
  dims: number[];
  type: Type;
}

type Elements<Type> =
  | Data<Type>
  | (Type extends "uint8" ? Uint8ClampedArray : never)
  | (Type extends Exclude<keyof Arrays, "string"> ? readonly (number | bigint | boolean)[] : never);

/** Without `dims` it has the shape that the model was compiled for. */
export type Input<Type> = Elements<Type> | { data: Elements<Type>; dims?: readonly number[] };

export interface TensorInfo {
  name: string;
  type: string;
  /** The largest, where sizes vary. */
  dims: number[];
  /** Of an input that varies: the multiples of `step` that each axis takes. */
  ranges?: { low: number; high: number; step: number; symbol?: number }[];
  /** Of a ZipMap's output: the class of each column. */
  labels?: (string | number)[];
}

export interface Runnable<Inputs, Outputs> {
  /** Throws `TypeError` for a wrong name or type, and `CastnnError` for what the library reports. */
  run(inputs: Inputs): Outputs;
  readonly inputs: TensorInfo[];
  readonly outputs: TensorInfo[];
  /** The ONNX file's `metadata_props`. */
  readonly metadata: Record<string, string>;
  /** Whether `load` chose the module with relaxed SIMD. */
  readonly relaxedSimd: boolean;
}

export interface Stateful {
  saveState(): Uint8Array;
  restoreState(saved: ArrayBufferView | ArrayBuffer): void;
  resetState(): void;
}

export interface Decoder {
  /** The tokens in the cache, and the most that it holds. */
  readonly length: number;
  readonly capacity: number;
  /** Keeps only the first tokens; 0 starts again. */
  truncate(tokens: number): void;
}

export class CastnnError extends Error {
  /** The C API's `castnn_status`. */
  readonly status: number;
}
