"""Makes a failing graph as small as it can be and still fail."""

from dataclasses import replace


def smaller_cases(case):
    """With one output, with one output fewer, or with a node's results given as inputs."""
    made = [name for node in case.nodes for name in node.output]
    for name in made:
        if case.outputs != [name]:
            yield case.with_outputs([name])
    for name in case.outputs if len(case.outputs) > 2 else []:
        yield case.with_outputs([other for other in case.outputs if other != name])
    for node in reversed(case.nodes):
        if not set(node.output) & set(case.outputs):
            yield replace(case, nodes=[other for other in case.nodes if other is not node]).pruned()


def shrink(case, fails):
    while smaller := next((other for other in smaller_cases(case) if fails(other)), None):
        case = smaller
    return case
