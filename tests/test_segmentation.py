import pickle

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

import kohort
from tests.images import brain, dice, discs, two_classes

METHODS = "kmeans", "fcm", "kfcm", "gmm"
each_method = pytest.mark.parametrize("method", METHODS)


def segment(*arguments, **options):
    return kohort.segment(*arguments, random_state=0, **options)


def noise(shape, seed=1):
    return np.random.default_rng(seed).normal(size=shape)


def accuracy(kind, count=10, **options):
    pairs = (two_classes(kind, seed) for seed in range(count))
    return 100 * np.mean([segment(x, 2, **options).labels == truth for x, truth in pairs])


@pytest.mark.parametrize(
    ("options", "noisy", "shaded"),
    [({"method": "fcm"}, 99.34, 98.41), ({"method": "kfcm"}, 99.9, 99.88), ({}, 99.9, 99.7)],
)
def test_the_two_class_benchmark(options, noisy, shaded):
    assert accuracy("noisy", **options) >= noisy
    assert accuracy("shaded", **options) >= shaded


@pytest.mark.parametrize(
    ("method", "spatial", "expected"), [("fcm", 0, 94.3), ("fcm", 0.7, 98.97), ("fcm", 2, 99.72)]
)
def test_given_weights_reproduce_a_plain_implementation(method, spatial, expected):
    found = accuracy("shaded", method=method, spatial=spatial, m=2)
    assert found == pytest.approx(expected, abs=0.02)


@each_method
def test_the_bias_field_removes_strong_shading_and_never_collapses(method):
    assert accuracy("strong", 3, method=method, bias_field=True) >= 99.8
    assert accuracy("noisy", 3, method=method, bias_field=True) >= 99.8
    assert accuracy("shaded", 3, method=method, bias_field=True) >= 99.4


@pytest.mark.parametrize("is_gain", [False, True])
def test_shading_of_either_kind_is_recovered(is_gain):
    truth, (y, x) = discs(), np.indices((96, 96)) / 48 - 1
    light, even = 0.5 * x - 0.4 * y**2, 60.0 * truth + 2 * noise(truth.shape)
    image = even * np.exp(light) if is_gain else even + 150 * light
    result = segment(image, 3, bias_field=True)
    assert (result.labels == truth).all()
    assert np.corrcoef(result.corrected.ravel(), even.ravel())[0, 1] > 0.999
    assert (
        np.corrcoef(result.bias.ravel(), (np.exp(light) if is_gain else light).ravel())[0, 1] > 0.99
    )
    assert result.bias.mean() == pytest.approx(0, abs=1e-3)


def test_shading_of_colours():
    truth = discs()
    colours = np.array([[0, 0, 0], [30, 60, 40], [120, 90, 80], [150, 170, 90]])[truth]
    image = colours * np.linspace(0.4, 1.6, 96)[:, None] + noise(colours.shape)
    result = segment(np.moveaxis(image, 2, 0), 3, bias_field=True, channel_axis=0)
    assert (result.labels == truth).all()
    assert result.bias.shape == result.corrected.shape == (3, 96, 96)


@pytest.mark.parametrize(
    ("level", "shading", "least"),
    [(0, 0, 0.92), (0.09, 0, 0.85), (0.15, 0, 0.82), (0.05, 0.4, 0.87)],
)
def test_the_brain(level, shading, least):
    image, truth = brain(level, shading)
    result = segment(image, 3, mask=truth > 0, bias_field=bool(shading))
    assert dice(result.labels, truth) >= least


def test_slices_of_the_brain_lead_a_plain_mixture():
    volume, tissues = brain(0.09)
    leads = []
    for image, truth in ((volume[..., z], tissues[..., z]) for z in (30, 40, 50, 60)):
        inside = truth > 0
        peer = GaussianMixture(3, covariance_type="tied", random_state=0).fit(image[inside, None])
        labels = 1 + peer.means_[:, 0].argsort().argsort()[peer.predict(image[inside, None])]
        leads.append(
            dice(segment(image, 3, mask=inside).labels, truth) - dice(labels, truth[inside])
        )
    assert min(leads) > 0
    assert np.mean(leads) > 0.02


def neighbours_mean(values, mask):
    window = np.ones((3,) * mask.ndim)
    window[(1,) * mask.ndim] = 0
    sums, counts = (
        ndimage.correlate(v * 1.0, window, mode="constant") for v in (values * mask, mask)
    )
    return sums / np.maximum(counts, 1)


@pytest.mark.parametrize("shape", [(30, 41), (9, 10, 11)])
@pytest.mark.parametrize("m", [2, 1.5])
def test_fuzzy_results_satisfy_the_papers_equations(shape, m):
    image = 10.0 * (np.indices(shape)[0] > shape[0] // 2) + noise(shape)
    mask, weight = noise(shape, 2) > -1, 0.7

    def memberships(costs):
        powers = np.stack(costs, axis=-1)[mask] ** (-1 / (m - 1))
        return powers / powers.sum(axis=1, keepdims=True)

    result = segment(image, 2, "fcm", mask, weight, m=m)
    squares = [(image - centre) ** 2 for centre in result.centers]
    u = memberships([e + weight * neighbours_mean(e, mask) for e in squares])
    np.testing.assert_allclose(result.memberships[mask], u, atol=1e-4)
    blended = (image + weight * neighbours_mean(image, mask))[mask] / (1 + weight)
    np.testing.assert_allclose(result.centers, blended @ u**m / (u**m).sum(axis=0), atol=0.01)

    result = segment(image, 2, "kfcm", mask, weight, m=m)
    sigma = 5 / 3 * np.ptp(result.centers)  # about: it comes from rough centres
    kernels = [np.exp(-(((image - centre) / sigma) ** 2)) for centre in result.centers]
    penalties = [neighbours_mean((1 - result.memberships[..., j]) ** m, mask) for j in range(2)]
    u = memberships([1 - K + weight * p for K, p in zip(kernels, penalties, strict=True)])
    np.testing.assert_allclose(result.memberships[mask], u, atol=0.03)
    pulls = u**m * np.stack(kernels, axis=-1)[mask]
    np.testing.assert_allclose(result.centers, image[mask] @ pulls / pulls.sum(axis=0), atol=0.03)


def test_without_neighbours_it_is_the_estimator():
    image, _ = two_classes("noisy")
    result = segment(image, 2, "fcm", spatial=0)
    model = kohort.FuzzyCMeans(2, m=2, init=result.centers[:, None]).fit(image.reshape(-1, 1))
    np.testing.assert_allclose(result.centers, model.cluster_centers_[:, 0], atol=0.05)
    expected = model.predict_proba(image.reshape(-1, 1))
    np.testing.assert_allclose(result.memberships.reshape(-1, 2), expected, atol=1e-3)


@each_method
@pytest.mark.parametrize("level", [0, 0.03])
def test_a_clean_image_keeps_lines_and_dots(method, level):
    truth = discs()
    truth[5], truth[:, 90], truth[10, 10], truth[48, 70] = 3, 2, 3, 1
    result = segment(truth + level * noise(truth.shape), 3, method)
    assert (result.labels == truth).all()
    assert result.spatial == 0
    assert result.noise == pytest.approx(level, rel=0.15)
    np.testing.assert_allclose(result.centers, [1, 2, 3], atol=0.01)


@pytest.mark.parametrize(("level", "least"), [(0.2, 0.999), (0.4, 0.99), (0.7, 0.96)])
def test_a_noisy_image_is_not_speckled(level, least):
    truth = discs()
    assert (segment(truth + level * noise(truth.shape), 3).labels == truth).mean() >= least


@each_method
def test_salt_and_pepper(method):
    truth, chance = discs(), np.random.default_rng(0).random((96, 96))
    image = np.where(
        chance < 0.04, 0, np.where(chance > 0.96, 255, 60 * truth + 3 * noise(truth.shape))
    )
    assert (segment(image, 3, method).labels == truth).mean() > 0.985


@pytest.mark.parametrize("size", [10, 16, 30])
def test_drawn_text_is_not_taken_for_noise(size):
    page = Image.new("L", (200, 120), 255)
    ImageDraw.Draw(page).text((2, 2), "Sphinx of black quartz, judge my vow.\n" * 9, font_size=size)
    labels, plain = (segment(page, 2, "kmeans", spatial=weight).labels for weight in ("auto", 0))
    assert (labels == plain).mean() > 0.998


def test_noise_is_measured_beside_a_flat_background():
    truth = np.pad(discs(), 60)
    result = segment(np.where(truth, truth + 1 + 0.3 * noise(truth.shape), 0), 4)
    assert result.noise == pytest.approx(0.3, rel=0.15)
    assert (result.labels == truth + 1).mean() > 0.997


def test_thin_strokes_are_not_taken_for_impulses():
    strokes = ndimage.gaussian_filter(noise((96, 96)), 1.5)
    image = np.round(255 * np.exp(-((strokes / 0.03) ** 2)))
    labels, plain = (segment(image, 2, "kmeans", spatial=weight).labels for weight in ("auto", 0))
    assert (labels == plain).mean() > 0.99


@each_method
@pytest.mark.parametrize(("factor", "offset"), [(1e-30, 0), (1e100, 0), (1, 1.7e9), (0.5, -1000)])
def test_units_and_origin_do_not_matter(method, factor, offset):
    image = discs() + 0.3 * noise((96, 96))
    plain, other = segment(image, 3, method), segment(image * factor + offset, 3, method)
    assert (plain.labels == other.labels).mean() > 0.9995
    np.testing.assert_allclose((other.centers - offset) / factor, plain.centers, atol=1e-3)


def test_bands_of_unlike_units_and_bands_of_noise():
    truth = discs()
    bands = noise((96, 96, 12))
    bands[..., 0] = 1e-3 * (bands[..., 0] + 4 * (truth > 1))
    bands[..., 1] = 1e4 * (bands[..., 1] + 4 * (truth > 2))
    bands[..., 2] = 7
    result = segment(bands, 3, channel_axis=-1)
    assert result.centers.shape == (3, 12)
    assert (
        max((result.labels == labels).mean() for labels in (truth, np.array([0, 2, 1, 3])[truth]))
        > 0.995
    )


@each_method
def test_the_outputs_agree_and_ignore_what_is_masked(method):
    truth = discs()
    image, mask = (
        np.dstack([truth, 2 * truth]) + 0.4 * noise((96, 96, 2)),
        noise((96, 96), 3) > -1.5,
    )
    result = segment(image, 3, method, mask, channel_axis=2)
    assert ((result.labels > 0) == mask).all()
    assert (result.labels == truth)[mask].mean() > 0.99
    assert (result.memberships.argmax(axis=-1) + 1 == result.labels)[mask].all()
    np.testing.assert_allclose(result.memberships.sum(axis=-1), mask, atol=1e-5)
    assert result.sizes.sum() == mask.sum()
    assert result.bias is result.corrected is None
    hidden = np.where(mask[..., None], image, np.nan)
    for same in hidden, np.ma.masked_invalid(hidden), np.asfortranarray(hidden).astype(">f8"):
        assert (segment(same, 3, method, channel_axis=2).labels == result.labels).all()


@each_method
def test_threads_do_not_show(method):
    image = discs(256) + 0.4 * noise((256, 256))
    one, many = (segment(image, 3, method, n_jobs=n_jobs) for n_jobs in (1, 4))
    assert np.array_equal(one.centers, many.centers)
    assert np.array_equal(pickle.loads(pickle.dumps(one)).memberships, many.memberships)


def test_a_small_bright_object_in_a_large_image():
    image = noise((700, 700))
    image[300:306, 300:306] += 100
    assert segment(image, 2).sizes.tolist() == [700 * 700 - 36, 36]


@each_method
@pytest.mark.parametrize("bias_field", [False, True])
@pytest.mark.parametrize("shape", [(1, 6), (6, 1), (2, 3), (1, 6, 1), (2, 1, 3)])
def test_tiny_images(method, bias_field, shape):
    image = np.uint8([0, 20, 40, 200, 220, 240]).reshape(shape)
    result = segment(image, 2, method, bias_field=bias_field)
    assert result.labels.ravel().tolist() == [1, 1, 1, 2, 2, 2]
    assert segment(image, 1, method, bias_field=bias_field).sizes.tolist() == [6]


@each_method
@pytest.mark.parametrize("bias_field", [False, True])
def test_fewer_values_than_segments(method, bias_field):
    with pytest.warns(ConvergenceWarning, match="only 3 distinct"):
        result = segment(discs(), 5, method, bias_field=bias_field)
    assert (result.labels == discs()).all()
    assert (len(result.centers), result.memberships.shape) == (5, (96, 96, 5))
    with pytest.warns(ConvergenceWarning, match="only 1 distinct"):
        assert (segment(np.ones((9, 9)), 2, method, bias_field=bias_field).labels == 1).all()


def test_colour_without_its_axis_is_pointed_out():
    with pytest.warns(UserWarning, match="channel_axis=-1"):
        segment(np.dstack([discs()] * 3), 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mask": np.ones((3, 4))}, r"mask has shape \(3, 4\).*\(4, 4\)"),
        ({"mask": np.zeros((4, 4))}, "0 pixels"),
        ({"n_segments": 17}, "16 pixels"),
        ({"n_segments": 2.5}, "n_segments"),
        ({"method": "otsu"}, "method"),
        ({"spatial": -1}, "spatial"),
        ({"m": 1}, "m must"),
        ({"channel_axis": 2}, "channel_axis"),
        ({"image": np.arange(4)}, "two or three axes"),
        ({"image": np.eye(4) + 1j}, "complex"),
        ({"image": np.diag([1, np.inf])}, "infinity"),
        ({"image": np.diag([1, 2, 3, -3.4e38])}, "missing data"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        segment(**{"image": np.eye(4), "n_segments": 2} | options)
