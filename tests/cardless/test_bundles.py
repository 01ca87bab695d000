"""Reading the bundles of a Spyre wrapper, and the layouts of the substitute's tensors."""

import ast

import pytest
import torch

from pytest_spyre_perf.cardless.layouts import SpyreTensorLayout
from pytest_spyre_perf.measure.collectors.work.bundles import read_bundle
from pytest_spyre_perf.measure.collectors.work.wrapper import UnreadablePlanError, Wrapper


def op(name, source, target, line="None", row="c0"):
    def tensor(is_input, place):
        return (
            f"TensorArg(is_input={is_input}, device_dtype=DataFormats.SEN169_FP16, "
            f"device_size=[2, 8, 64], device_coordinates=['floor(c1/64)', '{row}', 'Mod(c1, 64)'], "
            f"allocation={place})"
        )

    space = f"{{sympify('{row}'): (sympify('8'), 4), sympify('c1'): (sympify('128'), 1)}}"
    args = f"[{tensor(True, source)}, {tensor(False, target)}]"
    return f"OpSpec(op='{name}', iteration_space={space}, args={args}, debug_handle={line})"


def bundle(*specs):
    return read_bundle(ast.parse(f"[{', '.join(specs)}]", mode="eval").body)


def test_a_loop_multiplies_the_traffic_of_its_ops_and_lx_has_none():
    (looped,) = bundle(f"LoopSpec(count=3, body=[{op('exp', {'hbm': 0}, {'lx': 0})}])")
    assert looped.cost({}) == (3 * 8 * 128, 3 * 8 * 128 * 2)
    assert dict(looped.traits) == {"split": "(4,1)", "input": "HBM", "output": "LX", "loop": "3"}


def test_a_restickify_takes_the_line_of_the_op_that_reads_it():
    def at(line):
        return f"DebugHandle(source=SourceLoc(file='model.py', start_line={line}))"

    ops = bundle(
        op("ReStickifyOpHBM", {"hbm": 0}, {"hbm_pool": 1}),
        op("exp", {"hbm": 2}, {"hbm": 3}, at(5)),
        op("abs", {"hbm_pool": 1}, {"hbm": 4}, at(9)),
    )
    assert (ops[0].name, ops[0].line) == ("restickify", ("model.py", 9))


def test_addresses_and_the_names_of_dimensions_are_no_part_of_a_plan():
    one, moved, placed = bundle(
        op("exp", {"hbm": 0}, {"lx": 0}),
        op("exp", {"hbm": 64}, {"lx": 128}, row="c7"),
        op("exp", {"hbm": 0}, {"hbm": 1}),
    )
    assert one.cost_digest == moved.cost_digest != placed.cost_digest


def test_a_place_that_is_not_known_is_never_guessed():
    source = f"k = async_compile.sdsc('k', [{op('exp', {'hbm': 0}, {'l0': 0})}])"
    with pytest.raises(UnreadablePlanError, match="l0"):
        Wrapper(source, ())


@pytest.mark.parametrize(
    ("dtype", "size"), [(torch.float16, [3, 10, 64]), (torch.float32, [5, 10, 32])]
)
def test_a_row_is_padded_to_whole_sticks_of_128_bytes(dtype, size):
    assert SpyreTensorLayout([10, 130], dtype).device_size == size
