"""Denoise a black and white image with an Ising model."""

import matplotlib.pyplot as plt
import numpy as np

import fgraph as fg

rows, columns = np.mgrid[:120, :160]
radius = np.hypot(rows - 60, columns - 58)
clean = ((radius > 24) & (radius < 44)) | ((abs(rows - 60) < 44) & (abs(columns - 128) < 10))
flip = 0.2
noisy = clean ^ (np.random.default_rng(0).random(clean.shape) < flip)

graph = fg.FactorGraph()
x = graph.add_variables("x", clean.shape, ["black", "white"])
likelihood = np.where(noisy.reshape(-1, 1) == [False, True], 1 - flip, flip)
graph.add_factors(x.reshape(-1, 1), likelihood)  # a table for each pixel
graph.add_factors(fg.grid_edges(x), fg.Potts(1.2))  # neighbours tend to agree

result = fg.infer(graph, "sum-product", schedule="serial", damping=0, tol=1e-3)
denoised = result.state(x)
print(f"wrong pixels: {np.mean(noisy != clean):.1%} before, {np.mean(denoised != clean):.1%} after")

figure, axes = plt.subplots(1, 3, figsize=(10.5, 2.7), layout="constrained")
for ax, image, title in zip(axes, [noisy, denoised], ["noisy", "denoised"], strict=False):
    ax.imshow(image, cmap="gray")
    ax.set_title(title)
fg.plot.marginal_map(result, x, "white", ax=axes[2])
figure.savefig("denoising.png")
