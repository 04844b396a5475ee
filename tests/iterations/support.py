"""Connected components as a delta iteration and as a plain loop, and a way to see what a run did."""


def both_ways(edges):
    return [*edges, *((b, a) for a, b in edges)]


def components(p, edges, rounds=1000, offer=lambda row: (row[1][1], row[1][0])):
    links = p.create(both_ways(edges))
    labels = links.keys().distinct().map(lambda vertex: (vertex, vertex))

    def step(solution, workset):
        offers = workset.join(links).map(offer).reduce_by_key(min)
        delta = offers.join(solution).filter(lambda row: row[1][0] < row[1][1]).map_values(lambda x: x[0])
        return delta, delta

    return labels.iterate_delta(labels, step, rounds)


def components_by_loop(edges, rounds=1000):
    """The labels, and how many were offered to a neighbour."""
    links = both_ways(edges)
    solution = {vertex: vertex for vertex, _ in links}
    workset, offered = dict(solution), 0
    for _ in range(rounds):
        offers = sorted(((workset[a], b) for a, b in links if a in workset), reverse=True)
        workset = {vertex: label for label, vertex in offers if label < solution[vertex]}
        solution.update(workset)
        offered += len(offers)
    return solution, offered


def collect_and_report(p, collection):
    """The elements, and the report of the run that computed them."""
    cached = collection.cache()
    count = cached.count()
    report = p.run()
    elements = cached.collect()
    assert len(elements) == count.get()
    return elements, report
