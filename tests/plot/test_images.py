import numpy as np
import pytest
from matplotlib.figure import Figure

import kohort


def test_segments_are_tinted_and_the_rest_stays_grey():
    ax = Figure().add_subplot()
    assert kohort.plot.overlay([[5, 0, 9]], [[0, 1, 2]], ax, opacity=1) is ax
    shown = 255 * ax.images[0].get_array()[0]
    assert np.ptp(shown[0]) == 0
    np.testing.assert_allclose(shown[1:], [[31, 119, 180], [255, 127, 14]])
    assert [text.get_text() for text in ax.get_legend().texts] == ["1", "2"]


def test_a_volume_shows_three_slices_through_its_segments():
    labels = np.zeros((10, 20, 30), int)
    labels[1, 2, 3] = 1
    axes = kohort.plot.overlay(labels, labels, Figure().subplots(1, 3), spacing=(4, 2, 1))
    shown = [ax.images[0].get_array() for ax in axes]
    assert [np.argwhere(np.ptp(s, axis=2)).tolist() for s in shown] == [
        [[2, 3]],
        [[1, 3]],
        [[1, 2]],
    ]
    assert [ax.get_aspect() for ax in axes] == [2, 4, 2]


def test_labels_of_another_shape():
    with pytest.raises(ValueError, match="do not fit"):
        kohort.plot.overlay(np.eye(3), np.eye(4), Figure().add_subplot())
