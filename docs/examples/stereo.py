"""Find depth in a stereo pair with TRW-S, which also bounds how much better any answer can be."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.ndimage import gaussian_filter

import fgraph as fg

# A textured scene: a slanted wall, a box and a ball. Nearer things shift further between the eyes.
rng, levels = np.random.default_rng(0), 16
rows, columns = np.mgrid[:96, :128]
truth = 1 + rows // 24
truth[14:54, 22:62] = 8
truth[np.hypot(rows - 60, columns - 88) < 24] = 13
right = gaussian_filter(rng.normal(0, 4, truth.shape), 1)
left = right[rows, columns - truth] + rng.normal(0, 0.35, truth.shape)

shifted = np.stack([np.roll(right, d, axis=1) for d in range(levels)], axis=-1)
cost = np.minimum(abs(left[..., None] - shifted), 1.5)  # (rows, columns, levels)

graph = fg.FactorGraph()
x = graph.add_variables("disparity", truth.shape, levels)
graph.add_factors(x.reshape(-1, 1), fg.Table.from_log(-cost.reshape(-1, levels)))
graph.add_factors(fg.grid_edges(x), fg.TruncatedLinear(slope=0.4, cap=1.0))

result = fg.infer(graph, "trw", task="map", callback=lambda _: None)
alone, together = cost.argmin(axis=-1), result.state(x)
print(f"wrong pixels: {np.mean(alone != truth):.1%} alone, {np.mean(together != truth):.1%} by TRW")
print(f"log score {result.log_score:.1f}, and none can exceed {result.upper_bound:.1f}")

figure, axes = plt.subplots(2, 2, figsize=(8.4, 6), layout="constrained")
axes[0, 0].imshow(left, cmap="gray")
axes[0, 0].set_title("left image")
axes[0, 1].imshow(alone)
axes[0, 1].set_title("each pixel's best match")
fg.plot.marginal_map(result, x, ax=axes[1, 0])
fg.plot.bounds(result, ax=axes[1, 1])
figure.savefig("stereo.png")
