import numpy as np
import pytest
from scipy.spatial.distance import cdist

from lotcast.core.distances import distances, matern


@pytest.mark.parametrize("smooth", [False, True])
@pytest.mark.parametrize(("width", "scale"), [(1, 1), (7, 0.01), (7, 3), (40, 1), (3, 1e6)])
def test_kernels_match_their_formulas_alone_and_in_a_batch(width, scale, smooth):
    random = np.random.default_rng(width)
    rows, anchors = (random.normal(0, scale, (n, width)).astype(np.float32) for n in (37, 101))
    apart = cdist(rows, anchors)
    assert distances(rows, anchors.T) == pytest.approx(apart, rel=1e-5)
    expected = 0.7 * np.exp(-apart) * (1 + smooth * (apart + apart**2 / 3))
    found = matern(distances(rows, anchors.T), 0.7, smooth)
    assert found == pytest.approx(expected, rel=1e-5, abs=1e-10)
    assert (matern(distances(rows[-1:], anchors.T), 0.7, smooth) == found[-1:]).all()
    assert matern(distances(rows, anchors.T), 0.7, smooth, found.copy()) == pytest.approx(2 * found)


def test_a_kernel_is_not_added_onto_another_shape():
    with pytest.raises(ValueError, match="shape"):
        matern(np.ones((2, 3), np.float32), 1.0, True, np.zeros((1, 3), np.float32))
