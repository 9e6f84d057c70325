"""Each operation against numpy's, bit for bit."""

import numpy as np
import pytest
from numba import njit
from numba.core.errors import TypingError

from kheperad import lanes
from kheperad.batch import STEP, aligned, kernel
from kheperad.lanes import bits, floats, load, load_bits, store, where

RANDOM = np.random.default_rng(0)
A, B = RANDOM.normal(0, 30, (2, 64, 16)).astype(np.float32)
A[0, :8], B[0, :8] = [0, -0.0, 0.5, 1.5, 2.5, -2.5, 1e-40, 7], [1, 2, 0.5, np.inf, -np.inf, 1e-30, 1e-40, 7]
M, N = RANDOM.integers(2**32, size=(2, 64, 16), dtype=np.uint32)
M[0, :3], N[0, :3] = [0, 2**32 - 1, 2**31], [0, 1, 2**31]
TABLE = RANDOM.random(256, np.float32)


def results(step, a, b):
    """`step` gets each block of 16 pairs, and a table."""
    out = aligned(len(a), 32)
    for block, rows in zip(out, np.stack([a, b], axis=1).view(np.float32), strict=True):
        step(TABLE, block, rows, aligned(1, 2)[0])
    return out.swapaxes(0, 1)


def assert_same_bits(found, expected):
    for row, (ours, numpys) in enumerate(zip(found, expected, strict=False)):
        numpys = numpys.astype(np.float32) if numpys.dtype == bool else numpys
        assert (ours.view(np.uint32) == numpys.view(np.uint32)).all(), f"operation {row}"


@kernel(STEP)
def on_floats(table, out, given, spare):
    a, b = load(given, 0), load(given, 1)
    sums = (a + b, a - b, a * b, a / b, -a, abs(a), 2 * a + 0.1, 1 / b, lanes.minimum(a, b), lanes.maximum(a, 0.25))
    for row, value in enumerate((*sums, lanes.sqrt(abs(a)), lanes.floor(a), lanes.rint(a), where(a < b, a, 3))):
        store(out, row, value)
    masks = (a < b, a <= b, a > b, a >= b, a == b, a != b, (a > 0) & (b > 0), (a > 0) | (b > 0), (a > 0) ^ ~(b > 0))
    for row, mask in enumerate(masks):
        store(out, 14 + row, where(mask, 1.0, 0.0))
    store(out, 23, floats(1.0 if lanes.any_lane(a > 60) else 0.0))


def test_floats_and_masks():
    with np.errstate(all="ignore"):
        expected = [A + B, A - B, A * B, A / B, -A, abs(A), 2 * A + 0.1, 1 / B, np.minimum(A, B), np.maximum(A, 0.25)]
    expected += [np.sqrt(abs(A)), np.floor(A), np.rint(A), np.where(A < B, A, 3), A < B, A <= B, A > B, A >= B, A == B]
    expected += [A != B, (A > 0) & (B > 0), (A > 0) | (B > 0), (A > 0) ^ ~(B > 0), (A > 60).any(1, keepdims=True)]
    assert_same_bits(results(on_floats, A, B), expected)


@kernel(STEP)
def on_bits(table, out, given, spare):
    m, n, own = load_bits(given, 0), load_bits(given, 1), lanes.scratch(2)
    sums = (m + n, m - n, m * n, m & n, m | n, m ^ n, ~m, m << 5, m >> (n & 31), m * 0x85EBCA6B, lanes.popcount(m))
    for row, value in enumerate((*sums, where(m < n, m, 7), where(m != n, bits(1), 0))):
        store(out, row, value)
    store(out, 13, lanes.to_floats(m >> 1))
    store(out, 14, lanes.to_bits(lanes.to_floats(m >> 9) * 0.5))
    store(out, 15, lanes.as_floats(m >> 2))
    store(own, 1, m & 255)
    store(out, 16, lanes.gather(table, own, 1))
    ones = bits(0)
    for _ in range(30):
        ones += lanes.tally(m)
    store(out, 17, lanes.total(ones + lanes.tally(n)))
    store(out, 18, where(lanes.exceeds(m, n), bits(1), 0))
    store(out, 19, bits(lanes.set_lanes(m < n)))
    for lane in range(16):
        lanes.put(out, 21, lane, lanes.pick(out, 13, 15 - lane))
    store(out, 20, bits(lanes.lowest(lanes.set_lanes(m < n))))


def test_bits_are_unsigned_and_wrap():
    expected = [M + N, M - N, M * N, M & N, M | N, M ^ N, ~M, M << 5, M >> (N & 31), M * 0x85EBCA6B]
    expected += [np.bitwise_count(M).astype(np.uint32), np.where(M < N, M, 7), (M != N).astype(np.uint32)]
    expected += [(M >> 1).astype(np.float32), M >> 10, M >> 2, TABLE[M & 255]]
    whole = [30 * np.bitwise_count(M).astype(int) + np.bitwise_count(N), M.view(np.int32) > N.view(np.int32)]
    whole += [((M < N) << np.arange(16)).sum(1, keepdims=True), (M < N).argmax(1, keepdims=True)]
    expected += [*(each.astype(np.uint32) for each in whole), expected[13][:, ::-1]]
    assert_same_bits(results(on_bits, M, N), expected)


@kernel(STEP)
def functions(table, out, given, spare):
    store(out, 0, lanes.exp(load(given, 0)))
    store(out, 1, lanes.tanh(load(given, 0)))
    store(out, 2, lanes.uniform(given, 1))
    store(out, 3, lanes.normal(given, 1))


def test_exp_tanh_and_chance():
    x = np.linspace(-100, 100, 16_000, dtype=np.float32).reshape(-1, 16)
    exp, tanh, uniform, normal, *_ = results(
        functions, x, np.arange(x.size, dtype=np.uint32).reshape(-1, 16).view(np.float32)
    )
    np.testing.assert_allclose(exp, np.exp(x.clip(-80, 80).astype(float)), rtol=5e-7)
    np.testing.assert_allclose(tanh, np.tanh(x.astype(float)), atol=3e-7, rtol=0)
    assert np.histogram(uniform, 4, (0, 1))[0] / x.size == pytest.approx([0.25] * 4, abs=0.015)
    assert (normal.mean(), normal.std()) == pytest.approx((0, 1), abs=0.03)
    assert abs(np.corrcoef(uniform.ravel(), normal.ravel())[0, 1]) < 0.03


@pytest.mark.parametrize(
    "slip",
    [
        "bits(8) * 0.5",
        "bits(0.5)",
        "bits(8) / 2",
        "bits(8) + floats(1.0)",
        "floats(bits(8))",
        "floats(1.0) & 1",
        "floats(1.0) >> 1",
        "(floats(1.0) > 0) + 1",
        "1 if floats(1.0) > 0 else 0",
        "1 if floats(1.0) else 0",
        "where(floats(1.0), 1.0, 0.0)",
        "where(floats(1.0) > 0, bits(1), 0.5)",
        "popcount(floats(1.0))",
        "load(block[0], 0)",
        "load(blocks, 0)",
        "load(block.T, 0)",
        "load(doubles, 0)",
        "load(block, 0.5)",
        "store(block, 0, 1.0)",
        "store(block, 0, floats(1.0) > 0)",
        "pick(block, 0, 0.5)",
        "put(block, 0, 0, floats(1.0))",
        "gather(block, block, 0)",
        "scratch(len(block))",
    ],
)
def test_a_wrong_type_or_rank_does_not_compile(slip):
    names = dict(vars(lanes))
    exec(f"def function(block, blocks, doubles):\n    value = {slip}", names)
    with pytest.raises(TypingError) as raised:
        njit(names["function"])(aligned(1, 2)[0], aligned(1, 2), np.zeros((2, 16)))
    assert "Untyped global" not in str(raised.value) and "is not defined" not in str(raised.value)


def test_outside_compiled_code_it_says_so():
    with pytest.raises(TypeError, match=r"floats\(\) works only inside compiled"):
        floats(1.0)
