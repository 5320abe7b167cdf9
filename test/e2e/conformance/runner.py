"""Compiles and runs cases, and says what became of each."""

import re
from dataclasses import dataclass

from onnx import TensorProto, helper

from harness import RunError, compile_model, refusal
from harness.builds import quick
from harness.composites import options_for, run_with_composites
from harness.series import Series

from .cases import to_arrays
from .expectations import expectation_for

DOMAIN = "conformance"
PROGRAM_SIZE = 120


@dataclass(frozen=True)
class Outcome:
    kind: str
    """One of "passes", "differs", "draws", "refused" and "fails"."""
    detail: str = ""


def _as_function(case, name, parameters):
    """A function keeps its own opsets and names, so any cases can share a model."""
    graph = case.model.graph
    constants = {weight.name: weight for weight in graph.initializer}
    constants |= {key: case.inputs[key] for key in sorted(case.fixed)}
    nodes = [helper.make_node("Constant", [], [key], value=x) for key, x in constants.items()]
    results = [output.name for output in graph.output]
    opsets = case.model.opset_import
    return helper.make_function(DOMAIN, name, parameters, results, [*nodes, *graph.node], opsets)


def _declare(argument, value, graph, name):
    if isinstance(value, TensorProto):
        return helper.make_tensor_value_info(argument, value.data_type, value.dims)
    return helper.make_value_info(argument, next(x.type for x in graph.input if x.name == name))


def _combine(cases):
    """One model with the inputs and the outputs of all `cases`, in order, and its feed."""
    functions, calls, inputs, feed = [], [], [], {}
    for number, case in enumerate(cases):
        name = f"{case.name}_{number}"
        given = {key: x for key, x in case.inputs.items() if key not in case.fixed}
        functions.append(_as_function(case, name, list(given)))
        arguments = [f"{name}_in{k}" for k in range(len(given))]
        for argument, (key, x) in zip(arguments, given.items(), strict=True):
            inputs.append(_declare(argument, x, case.model.graph, key))
            feed[argument] = to_arrays(x)
        results = [f"{name}_out{k}" for k in range(len(case.model.graph.output))]
        calls.append(helper.make_node(name, arguments, results, name=name, domain=DOMAIN))
    outputs = [helper.make_empty_tensor_value_info(x) for call in calls for x in call.output]
    graph = helper.make_graph(calls, "cases", inputs, outputs)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(DOMAIN, 1)]
    return helper.make_model(graph, opset_imports=opsets, functions=functions), feed


def run_together(cases, target, folder):
    """The outcome of each case. If the program as a whole fails, halving it finds the cause."""
    model, feed = _combine(cases)
    try:
        bundle = compile_model(model, folder / "bundle", target, *options_for(feed))
        outputs = iter(run_with_composites(bundle, feed))
    except (AssertionError, RunError) as error:
        if len(cases) == 1:
            return [Outcome("fails", str(error))]
        half = len(cases) // 2
        first = run_together(cases[:half], target, folder / "0")
        return first + run_together(cases[half:], target, folder / "1")
    problems = [case.mismatch([next(outputs) for _ in case.model.graph.output]) for case in cases]
    return [Outcome("differs" if problem else "passes", problem) for problem in problems]


def run_drawing(case, target, folder):
    """For a case with random numbers, of which no two runs give the same bits."""
    model, feed = _combine([case])
    (outputs,) = Series(compile_model(model, folder / "bundle", quick(target))).run([feed], 1, feed)
    problem = case.mismatch(outputs)
    is_misshapen = re.search(r"\], not ", problem)
    return Outcome("draws" if problem and not is_misshapen else "fails", problem)


def run_alone(case, target, folder):
    """For a case that should be refused."""
    model, feed = _combine([case])
    try:
        return Outcome(
            "refused", refusal(model, folder / "bundle", *options_for(feed), target=target)
        )
    except AssertionError as error:
        return Outcome("fails", str(error))


def in_programs(cases):
    """Neighbours have many kernels in common, which one program compiles once."""
    return {
        start: cases[start : start + PROGRAM_SIZE] for start in range(0, len(cases), PROGRAM_SIZE)
    }


def run_cases(cases, target, folder):
    """The outcome of each, by case. Those that should not give a result run apart."""
    runners = {"refused": run_alone, "draws": run_drawing}
    outcomes = {}
    for case in cases:
        if runner := runners.get(expectation_for(case, target).outcome):
            outcomes[case] = runner(case, target, folder / case.name)
    if others := [case for case in cases if case not in outcomes]:
        outcomes |= zip(others, run_together(others, target, folder), strict=True)
    return outcomes


def surprises_among(outcomes, target):
    """A line for each outcome that is not the one in expected_failures.toml."""
    lines = []
    for case, outcome in outcomes.items():
        expected = expectation_for(case, target)
        if outcome.kind != expected.outcome or not re.search(expected.says, outcome.detail):
            lines.append(f"{case.name} {outcome.kind} ({expected.outcome}?) {outcome.detail}")
    return lines
