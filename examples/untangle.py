"""Animate a chain of 11 units untangling in 500 steps: python examples/untangle.py [FILE.gif]."""

import sys

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.animation import FuncAnimation

import kohort

STEPS, STEPS_PER_FRAME = 500, 10

rng = np.random.default_rng(0)
X, tangle = rng.uniform(-2, 2, (STEPS, 2)), rng.uniform(-2, 2, (11, 2))
chain = kohort.SelfOrganizingMap(11, init=tangle, shuffle=False)
figure, ax = plt.subplots(figsize=(4, 4), layout="constrained")


def draw(step):
    """Train up to `step` with the textbook's schedules, and draw the chain."""
    left = 1 - step / STEPS
    chain.set_params(radius=5.5 * left, learning_rate=0.01 + 0.49 * left if step else 0)
    chain.partial_fit(X[max(step - STEPS_PER_FRAME, 0) : max(step, 1)])
    ax.clear()
    kohort.plot.lattice(chain, X, ax).set(title=f"Step {step}", aspect="equal")


frames = range(0, STEPS + 1, STEPS_PER_FRAME)
animation = FuncAnimation(figure, draw, frames, init_func=list, repeat=False)
animation.save(sys.argv[1] if len(sys.argv) > 1 else "untangle.gif", "pillow", fps=8)
