"""Draw the README's picture: python examples/gallery.py [FILE.png]."""

import sys

from matplotlib import pyplot as plt
from sklearn.datasets import load_wine, make_blobs, make_circles
from sklearn.preprocessing import scale

import kohort

blobs = make_blobs(1500, centers=7, cluster_std=0.7, random_state=11)[0]
rings = make_circles(800, noise=0.05, factor=0.4, random_state=0)[0]
wine = scale(load_wine().data)

figure, axes = plt.subplots(1, 4, figsize=(12, 2.9), layout="constrained")
axes[0].scatter(*blobs.T, s=5, c=kohort.choose_k(blobs, random_state=0).model.labels_, cmap="tab10")
labels = kohort.KernelKMeans(2, random_state=0).fit_predict(rings)
axes[1].scatter(*rings.T, s=5, c=labels, cmap="tab10", vmax=9)
kohort.plot.dendrogram(kohort.linkage(wine), 3, ax=axes[2])
kohort.plot.u_matrix(kohort.SelfOrganizingMap(topology="hexagonal").fit(wine), axes[3])
titles = "k-means, k chosen for you", "Kernel k-means", "Ward's tree", "Self-organizing map"
for ax, title in zip(axes, titles, strict=True):
    ax.set(title=title, xticks=[], yticks=[], xlabel="", ylabel="")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "gallery.png", dpi=90)
