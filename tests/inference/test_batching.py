import numpy as np

from nlpkit.inference.batching import split_padded_batch


def test_splitting_keeps_the_order_and_never_adds_padding():
    rng = np.random.default_rng(0)
    for size in range(1, 60):
        lengths = rng.integers(1, 100, size)
        parts = split_padded_batch(order := lengths.argsort(), lengths)
        assert np.concatenate(parts).tolist() == order.tolist()
        assert sum(len(part) * lengths[part].max() for part in parts) <= size * lengths.max()


def test_only_an_outlier_gets_its_own_batch():
    lengths = np.array([10] * 15 + [11] * 15 + [200])
    assert list(map(len, split_padded_batch(np.arange(31), lengths))) == [30, 1]
