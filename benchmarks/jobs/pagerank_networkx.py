import sys

import networkx as nx
import numpy as np

edges, output = sys.argv[1:]
graph = nx.read_edgelist(edges, create_using=nx.DiGraph, nodetype=int, data=False)
# nx.pagerank gives no ranks unless they converge, so the 20 rounds are run here, on the matrix that it uses.
links = nx.to_scipy_sparse_array(graph, dtype=float)
degrees = links.sum(axis=1)
ranks = np.full(len(graph), 1 / len(graph))
for _ in range(20):
    passed = (ranks / np.maximum(degrees, 1)) @ links
    ranks = 0.85 * passed + (0.85 * ranks[degrees == 0].sum() + 0.15) / len(graph)
with open(output, "w") as file:
    file.writelines(f"{page}\t{rank}\n" for page, rank in zip(graph, ranks.tolist(), strict=True))
