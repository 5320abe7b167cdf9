"""NonMaxSuppression, which takes its candidates from blocks and tests them against chunks."""

import numpy as np

from harness import NATIVE, Graph, assert_outputs_close
from harness.builds import quick


def overlap(first, second):
    sides = np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2])
    shared = np.prod(np.maximum(sides, 0))
    return shared / (np.prod(first[2:] - first[:2]) + np.prod(second[2:] - second[:2]) - shared)


def suppress(boxes, scores, most, threshold):
    """NaN is the best score but passes no threshold, and equal scores keep their order."""
    rows = []
    for image, label in np.ndindex(scores.shape[:2]):
        own, chosen = scores[image, label], []
        for box in np.lexsort([-own, ~np.isnan(own)]):
            passes = threshold is None or own[box] > threshold
            is_covered = any(overlap(*boxes[image, [box, other]]) > 0.3 for other in chosen)
            if passes and not is_covered and len(chosen) < most:
                chosen.append(box)
        rows += [[image, label, box] for box in chosen]
    return np.int64(rows).reshape(-1, 3)


def test_order_ties_and_thresholds(build):
    g, expected = Graph(), []
    for count, most, threshold in [
        (150, 1 << 62, None),
        (150, 17, 0.0),
        (128, 99, 1.5),
        (33, 5, 0),
    ]:
        corners = g.random.integers(0, 60, (2, count, 2))
        boxes = np.float32(np.concatenate([corners, corners + g.random.integers(1, 20, 2)], -1))
        scores = np.round(g.normal(2, 2, count) * 2) / 2
        scores[0, 0, [3, 20, 31, 32]] = np.nan, np.inf, -np.inf, np.nan
        scores[1, 1] = -1
        boxes[0, 20, 1] = np.nan
        limits = np.int64([most]), np.float32([0.3])
        least = [] if threshold is None else [np.float32([threshold])]
        g.output(g.NonMaxSuppression(g.input(boxes), g.input(scores), *limits, *least))
        expected.append(suppress(boxes, scores, most, threshold))
    assert_outputs_close(build(g, quick(NATIVE)).run(g.feed), expected)
