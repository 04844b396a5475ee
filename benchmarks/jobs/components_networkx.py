import sys

import networkx as nx

edges, output = sys.argv[1:]
with open(output, "w") as file:
    for component in nx.connected_components(nx.read_edgelist(edges, nodetype=int, data=False)):
        smallest = min(component)
        file.writelines(f"{vertex}\t{smallest}\n" for vertex in component)
