"""Images: palettes for photos, and the segmentation of a noisy volume."""

import os
from functools import partial

import numpy as np
from PIL import Image

from benchmarks.race import Race


def _photo(name, k):
    from skimage import data

    return getattr(data, name)(), k


def _large_photo(k):
    """24 megapixels, with a camera's noise: about a million distinct colours."""
    image = np.array(Image.fromarray(_photo("astronaut", k)[0]).resize((6000, 4000)))
    rng = np.random.default_rng(0)
    for strip in np.array_split(image, 40):
        strip[:] = (strip + 3 * rng.standard_normal(strip.shape, np.float32)).round().clip(0, 255)
    return image, k


def _quantize(job):
    import kohort

    result = kohort.quantize(*job, random_state=0)
    return result.palette, result.indices


def _kmeans(job):
    from sklearn.cluster import KMeans

    image, k = job
    model = KMeans(k, random_state=0).fit(image.reshape(-1, 3).astype(float))
    return model.cluster_centers_.round(), model.labels_.reshape(image.shape[:2])


def _imagequant(job):
    import imagequant

    image = imagequant.quantize_pil_image(Image.fromarray(job[0]), 0.0, job[1])
    return np.reshape(image.getpalette("RGB"), (-1, 3)), np.asarray(image)


def _psnr(job, result):
    (palette, indices), image = result, job[0]
    lines = zip(image, indices, strict=True)
    error = sum(np.square(palette[own] - line.astype(float)).sum() for line, own in lines)
    return 10 * np.log10(255**2 * image.size / error)


def _brain():
    """The T1 volume and tissue labels in the folder ``KOHORT_BRAIN``, with 9% noise."""
    import nibabel

    names = (f"{os.environ['KOHORT_BRAIN']}/brain_{part}.nii.gz" for part in ("t1", "truth"))
    t1, truth = (np.asarray(nibabel.load(name).dataobj) for name in names)
    noise = np.random.default_rng(0).standard_normal(t1.shape)
    return t1 + 0.09 * t1[truth == 3].mean() * noise, truth


def _shells():
    """Nested, rippled shells of three intensities in a ball of 260,000 voxels."""
    x, y, z = np.indices((100, 100, 100)) - 49.5
    radius = np.sqrt(x**2 + y**2 + z**2)
    ripple = 6 * np.sin(x / 3) * np.sin(y / 3) * np.sin(z / 3)
    truth = (radius < 40) * (1 + (radius + ripple < 36) + (radius + ripple < 27))
    return 50 * truth + 20 * np.random.default_rng(0).standard_normal(truth.shape), truth


def _segment(method, job):
    import kohort

    image, truth = job
    return kohort.segment(image, 3, method, truth > 0, random_state=0).labels[truth > 0]


def _cmeans(job):
    import skfuzzy

    image, truth = job
    centres, u, *_ = skfuzzy.cmeans(image[None, truth > 0], 3, 2, 1e-3, 300, seed=0)
    return 1 + centres[:, 0].argsort().argsort()[u.argmax(axis=0)]


def _dice(job, labels):
    truth = job[1][job[1] > 0]
    pairs = [(labels == label, truth == label) for label in (1, 2, 3)]
    return np.mean([2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in pairs])


VOLUMES = {"shells": _shells} | ({"brain": _brain} if "KOHORT_BRAIN" in os.environ else {})
RACES = [
    *(
        Race(
            f"quantize (PSNR): {name}, k={k}",
            partial(_photo, name, k),
            {"kohort": _quantize, "scikit-learn": _kmeans},
            _psnr,
            10,
        )
        for name in ("coffee", "astronaut", "chelsea")
        for k in (16, 64, 256)
    ),
    *(
        Race(
            f"quantize (PSNR): 24 megapixels, k={k}",
            partial(_large_photo, k),
            {"kohort": _quantize, "libimagequant": _imagequant},
            _psnr,
            1,
        )
        for k in (16, 256)
    ),
    *(
        Race(
            f"segment (Dice): {name}, {method}",
            load,
            {"kohort": partial(_segment, method), "scikit-fuzzy": _cmeans},
            _dice,
            5,
        )
        for name, load in VOLUMES.items()
        for method in ("auto", "fcm", "kfcm")
    ),
]
