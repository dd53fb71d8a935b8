"""The clusterers that ``--method`` names."""

from typing import Annotated, Any, Literal

from typer import Option

_CLASSES = {
    "kmeans": "KMeans",
    "minibatch": "MiniBatchKMeans",
    "fcm": "FuzzyCMeans",
    "kfcm": "KernelFuzzyCMeans",
    "gmm": "GaussianMixture",
    "kmedoids": "KMedoids",
    "kernel": "KernelKMeans",
    "isodata": "ISODATA",
    "divisive": "DivisiveClustering",
}

# fmt: off
MethodName = Literal[
    "kmeans", "minibatch", "fcm", "kfcm", "gmm", "kmedoids", "kernel", "isodata",
    "ward", "single", "complete", "average", "weighted", "centroid", "median", "divisive",
]
# fmt: on
_HELP = f"The clusterer: {', '.join(MethodName.__args__)}."  # type: ignore[attr-defined]
Method = Annotated[MethodName, Option("--method", metavar="NAME", help=_HELP)]


def clusterer(method: str, k: int, seed: int, device: str = "auto") -> Any:
    """An unfitted estimator. A name that is no class's is a linkage."""
    import kohort

    if method in _CLASSES:
        estimator = getattr(kohort, _CLASSES[method])(k)
    else:
        estimator = kohort.AgglomerativeClustering(k, linkage=method)
    accepted = estimator.get_params()
    if device == "cuda" and "device" not in accepted:
        raise ValueError(f"--method {method} does not run on a GPU. Leave --device out.")
    settings = {"random_state": seed, "device": device}
    return estimator.set_params(
        **{key: value for key, value in settings.items() if key in accepted}
    )
