"""A seeded sample of the sweeps in benchmarks/counts, which hold our FLOPs against torch's."""

import random

from benchmarks.counts import architectures


def test_a_sample_of_torch_s_op_database_is_counted_and_agrees():
    from benchmarks.counts.op_database import op_db, sweep

    products = [info for info in op_db if info.name in ("matmul", "nn.functional.conv2d")]
    found = sweep(products + random.Random(0).sample(op_db, 40))
    assert (found["crashes"], found["differs"]) == ({}, {})
    assert found["agrees"].total() >= 15


def test_an_architecture_agrees_and_has_no_leak(tmp_path):
    found = architectures.sweep(tmp_path, "-k", "granite-eager")
    assert list(found.values()) == [("recorded", 1, False)] * 2
