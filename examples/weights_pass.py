"""A small compiler pass, for Inductor on any device. `make demo` plants a slip in it."""

import torch

aten = torch.ops.aten


def copy_scattered_weights(graph: torch.fx.Graph) -> None:
    """A matrix product reads rows or columns, so a weight that has neither is copied first."""
    for product in graph.find_nodes(op="call_function", target=aten.mm.default):
        weight = product.args[1]
        strides = weight.meta["val"].stride()
        if strides[0] != 1 and strides[1] != 1:
            with graph.inserting_before(product):
                copy = graph.call_function(aten.clone.default, (weight,))
            copy.meta["val"] = weight.meta["val"].clone()
            product.replace_input_with(weight, copy)
