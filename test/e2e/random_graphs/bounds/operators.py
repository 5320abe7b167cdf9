"""The estimate of each operator's result, from those of its operands."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from onnx import NodeProto, TensorProto

from harness.compare import reference_session

from ..case import Case
from . import estimate as arithmetic
from . import sums
from .estimate import LEAST_DENORMAL, LEAST_NORMAL, Estimate, Rounding, exactly, monotonic, within
from .sums import FUNCTION_ERROR
from .windows import Attributes, convolve, convolve_spread, flipped_weights, windows


@dataclass(frozen=True)
class Step:
    node: NodeProto
    attributes: Attributes
    rounding: Rounding

    @property
    def rounding_after_sum(self) -> Rounding:
        """For a bias or a divisor that is part of the operator."""
        return Rounding.FREE if self.rounding is Rounding.FREE else Rounding.KEEPS_EXACT


def move(step: Step, *operands: Estimate) -> Estimate:
    """ONNX Runtime moves the values, and then the errors."""
    places = {"Concat": range(len(operands)), "Pad": (0, 2)}.get(step.node.op_type, (0,))

    def run(part: int) -> np.ndarray:
        values = {
            name: np.array(x[part]) if place in places else np.array(x.value, np.int64)
            for place, (name, x) in enumerate(zip(step.node.input, operands, strict=True))
        }
        case = Case([step.node], list(step.node.output), values=values)
        return reference_session(case.model()).run(None, values)[0]

    return Estimate(run(0), run(1))


def cast(step: Step, x: Estimate) -> Estimate:
    if step.attributes["to"] == TensorProto.FLOAT:
        return x
    if step.attributes["to"] == TensorProto.BOOL:
        return arithmetic.compare(np.not_equal, x, exactly(0))
    greatest = 127 if step.attributes["to"] == TensorProto.INT8 else 2**31 - 1
    return within(*monotonic(np.trunc, x), ~(np.abs(x.value) + x.error <= greatest))


def clip(x: Estimate, low: Estimate, high: Estimate) -> Estimate:
    return arithmetic.without_nan(monotonic(lambda v: np.clip(v, low.value, high.value), x))


def sigmoid(_: Step, x: Estimate) -> Estimate:
    relative = FUNCTION_ERROR * (1 + np.minimum(x.size, 100) / 10)
    return monotonic(lambda v: 1 / (1 + np.exp(-v)), x, relative, LEAST_NORMAL)


def along_channels(parameter: Estimate, x: Estimate) -> Estimate:
    return Estimate(*(part.reshape(-1, *[1] * (x.value.ndim - 2)) for part in parameter))


def conv(step: Step, x: Estimate, weights: Estimate, bias: Estimate | None = None) -> Estimate:
    contract = partial(convolve, attributes=step.attributes)
    if step.node.op_type == "ConvTranspose":
        contract = partial(convolve_spread, attributes=step.attributes)
        weights = Estimate(*(flipped_weights(part, step.attributes) for part in weights))
    y = sums.gemm(contract, x, weights, weights.value[0].size, step.rounding)
    if step.rounding is Rounding.FREE and weights.value[0, 0].size > 1:
        error = sums.winograd_error(x, weights.value) + sums.tap_error(contract, x, weights.value)
        y = within(y.value, y.error + error)
    return arithmetic.add(y, along_channels(bias, x), step.rounding_after_sum) if bias else y


def matmul(step: Step, a: Estimate, b: Estimate) -> Estimate:
    def contract(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.asarray(left @ right)

    return sums.gemm(contract, a, b, a.value.shape[-1], step.rounding)


def gemm(step: Step, a: Estimate, b: Estimate, bias: Estimate) -> Estimate:
    y = matmul(step, a, Estimate(b.value.T, b.error.T) if step.attributes.get("transB") else b)
    y = arithmetic.multiply(y, exactly(step.attributes.get("alpha", 1)), step.rounding_after_sum)
    return arithmetic.add(y, bias, step.rounding_after_sum)


def reduce(step: Step, x: Estimate, axes: Estimate | None = None) -> Estimate:
    """Without axes it is a global pool."""
    op_type = step.node.op_type
    over = tuple(axes.value.astype(int)) if axes else tuple(range(2, x.value.ndim))
    along = {"axis": over, "keepdims": bool(step.attributes.get("keepdims", 1))}
    if op_type in ("ReduceMax", "ReduceMin", "GlobalMaxPool"):
        value = (np.min if op_type == "ReduceMin" else np.max)(x.value, **along)
        return arithmetic.without_nan(Estimate(value, x.error.max(**along)))
    rounding = step.rounding_after_sum
    if op_type in ("ReduceL2", "ReduceSumSquare"):
        x = arithmetic.multiply(x, x, rounding)
    terms = math.prod(x.value.shape[axis] for axis in over)
    y = sums.reduction(partial(np.sum, **along), x, terms, rounding)
    if op_type in ("ReduceMean", "GlobalAveragePool"):
        return arithmetic.divide(y, exactly(terms), rounding)
    return arithmetic.square_root(y) if op_type == "ReduceL2" else y


def average_pool(step: Step, x: Estimate) -> Estimate:
    def total(value: np.ndarray, padding: float = 0) -> np.ndarray:
        return windows(value, step.attributes, padding).sum(-1)

    y = sums.reduction(total, x, math.prod(step.attributes["kernel_shape"]), step.rounding)
    counts = total(np.ones(x.value[:1, :1].shape), step.attributes.get("count_include_pad", 0))
    return arithmetic.divide(y, exactly(counts), step.rounding_after_sum)


def max_pool(step: Step, x: Estimate) -> Estimate:
    value, error = (windows(part, step.attributes, -np.inf).max(-1) for part in x)
    return arithmetic.without_nan(Estimate(value, error))


def affine(x: Estimate, scale: Estimate, bias: Estimate) -> Estimate:
    return arithmetic.add(arithmetic.multiply(x, scale, Rounding.FREE), bias, Rounding.FREE)


def epsilon(step: Step) -> float:
    return step.attributes.get("epsilon", float(np.float32(1e-5)))


def layer_norm(step: Step, x: Estimate, scale: Estimate, bias: Estimate) -> Estimate:
    axes = tuple(range(x.value.ndim)[step.attributes.get("axis", -1) :])
    return affine(sums.normalize(x, axes, epsilon(step)), scale, bias)


def instance_norm(step: Step, x: Estimate, *parameters: Estimate) -> Estimate:
    y = sums.normalize(x, tuple(range(2, x.value.ndim)), epsilon(step))
    return affine(y, *(along_channels(parameter, x) for parameter in parameters))


def batch_norm(step: Step, x: Estimate, *parameters: Estimate) -> Estimate:
    scale, bias, mean, variance = (along_channels(parameter, x) for parameter in parameters)
    deviation = monotonic(lambda v: np.sqrt(v + epsilon(step)), variance, arithmetic.STEP_ERROR)
    factor = arithmetic.divide(scale, deviation, Rounding.FREE)
    return affine(arithmetic.subtract(x, mean, Rounding.FREE), factor, bias)


def whole(function: np.ufunc) -> Callable[..., Estimate]:
    return lambda _, x: monotonic(function, x)


def comparison(relation: np.ufunc) -> Callable[..., Estimate]:
    return lambda _, a, b: arithmetic.compare(relation, a, b)


MOVES = {"Concat", "Expand", "Flatten", "Gather", "Pad", "Reshape", "Slice", "Tile", "Transpose"}
ELEMENTWISE: dict[str, Callable[..., Estimate]] = {
    "Add": lambda step, a, b: arithmetic.add(a, b, step.rounding),
    "Sub": lambda step, a, b: arithmetic.subtract(a, b, step.rounding),
    "Mul": lambda step, a, b: arithmetic.multiply(a, b, step.rounding),
    "Div": lambda step, a, b: arithmetic.divide(a, b, step.rounding),
    "Reciprocal": lambda step, x: arithmetic.divide(exactly(1), x, step.rounding),
    "Sqrt": lambda _, x: arithmetic.square_root(x),
    "Identity": lambda _, x: x,
    "Neg": lambda _, x: Estimate(-x.value, x.error),
    "Abs": lambda _, x: Estimate(np.abs(x.value), x.error),
    "Max": lambda _, a, b: arithmetic.extreme(np.maximum, a, b),
    "Min": lambda _, a, b: arithmetic.extreme(np.minimum, a, b),
    "Relu": lambda _, x: clip(x, exactly(0), exactly(np.inf)),
    "Clip": lambda _, *operands: clip(*operands),
    "Where": lambda _, *operands: arithmetic.select(*operands),
    "Exp": lambda _, x: monotonic(np.exp, x, FUNCTION_ERROR, 2 * LEAST_DENORMAL),
    "Log": lambda _, x: monotonic(np.log, x, FUNCTION_ERROR),
    "Tanh": lambda _, x: monotonic(np.tanh, x, FUNCTION_ERROR, LEAST_NORMAL),
    "Sigmoid": sigmoid,
    "Floor": whole(np.floor),
    "Ceil": whole(np.ceil),
    "Round": whole(np.rint),
    "Sign": lambda _, x: arithmetic.without_nan(monotonic(np.sign, x)),
    "Cast": cast,
    "Equal": comparison(np.equal),
    "Greater": comparison(np.greater),
    "GreaterOrEqual": comparison(np.greater_equal),
    "Less": comparison(np.less),
    "LessOrEqual": comparison(np.less_equal),
    "BatchNormalization": batch_norm,
}
GEMMS: dict[str, Callable[..., Estimate]] = {
    "Conv": conv,
    "ConvTranspose": conv,
    "MatMul": matmul,
    "Gemm": gemm,
}
REDUCTIONS: dict[str, Callable[..., Estimate]] = {
    **dict.fromkeys(["ReduceSum", "ReduceMean", "ReduceL2", "ReduceSumSquare"], reduce),
    **dict.fromkeys(["ReduceMax", "ReduceMin", "GlobalAveragePool", "GlobalMaxPool"], reduce),
    "AveragePool": average_pool,
    "MaxPool": max_pool,
    "LayerNormalization": layer_norm,
    "InstanceNormalization": instance_norm,
    "Softmax": lambda step, x: sums.softmax(x, step.attributes.get("axis", -1)),
    "LogSoftmax": lambda step, x: sums.log_softmax(x, step.attributes.get("axis", -1)),
}
OPERATORS = dict.fromkeys(MOVES, move) | ELEMENTWISE | GEMMS | REDUCTIONS
