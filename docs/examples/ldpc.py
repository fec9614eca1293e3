"""Decode a low-density parity-check code: one graph, and a batch of received words."""

import numpy as np

import fgraph as fg

# Gallager's construction, at rate 1/2: each bit is in three checks, and each check has six bits.
rng, length, words = np.random.default_rng(0), 1008, 100
checks = np.concatenate([rng.permutation(length).reshape(-1, 6) for _ in range(3)])

graph = fg.FactorGraph()
bits = graph.add_variables("bit", length, 2)
graph.add_factors(bits[checks], fg.Parity())

table = {"Eb/N0 (dB)": [1.0, 1.5, 2.0, 2.5], "wrong bits received": [], "wrong bits decoded": []}
for decibels in table["Eb/N0 (dB)"]:
    # Send the word of zeros, as +1s. The code is linear, so any other word would fare the same.
    sigma = 10 ** (-decibels / 20)
    received = rng.normal(1, sigma, (words, length))
    logs = -((received[..., None] - [1, -1]) ** 2) / (2 * sigma**2)  # (words, bits, states)
    decoder = fg.SumProduct(damping=0, max_iters=40, tol=0)
    result = fg.infer_batch(graph, decoder, log_likelihood=(bits, logs))
    table["wrong bits received"].append(np.mean(received < 0))
    table["wrong bits decoded"].append(np.mean(result.state(bits)))
print(fg.ResultTable(table))
