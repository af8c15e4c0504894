"""The switch graph, which runs once the majority and the runner-up are known."""

import numpy as np

from truthserum_training.export.builder import GraphBuilder, floats, integers
from truthserum_training.export.estimators import write_estimator
from truthserum_training.rules.dmts import Switch


def switch_graph(switch: Switch, *, features: int, voters: int) -> bytes:
    graph = GraphBuilder()
    row = graph.input("features", np.float32, [None, features])
    backing = graph.input("backing", np.float32, [None, voters])
    if switch.classifier is None:
        probability = graph.op("Mul", graph.op("ReduceL1", backing, integers([1]), keepdims=0), floats(0))
    else:
        inputs = graph.op("Mul", row, floats(switch.feature_scale))
        if switch.sees_votes:
            inputs = graph.op("Concat", inputs, backing, axis=1)
        probability = graph.op(
            "Gather", write_estimator(graph, switch.classifier, inputs).scores, integers(1), axis=1
        )
    graph.output("probability", probability, np.float32, [None])
    return graph.serialise()
