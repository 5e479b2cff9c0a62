"""The graph that is left on one effect's levels once the groups are eliminated.

A group of weight W that has weights w_i and w_j in two levels joins them by w_i w_j / W.
"""

from ..._jit import Codes, Floats, Ints, kernel


@kernel
def list_links(
    starts: Ints,
    others: Codes,
    width: int,
    weights: Floats,
    least: int,
    slots: Ints,
    bounds: Ints,
    levels: Codes,
    amounts: Floats,
) -> int:
    """List the *links*: the groups that touch several levels. Returns how many there are.

    starts, weights  in       grouped cells; the weights may be empty
    others           in       from this effect's code in the first cell on, `width` apart
    least            in       its first code
    slots            scratch  by level; -1 at first
    bounds           out      link i has entries bounds[i]..bounds[i + 1]
    levels, amounts  out      each entry's level, counted from `least`, and its weight

    Cost: a lookup for each cell.
    """
    links, entries, bounds[0] = 0, 0, 0
    for group in range(starts.size - 1):
        first = entries
        for c in range(starts[group], starts[group + 1]):
            level, weight = others[c * width] - least, weights[c] if weights.size else 1.0
            if slots[level] >= first:
                amounts[slots[level]] += weight
            else:
                slots[level], levels[entries], amounts[entries] = entries, level, weight
                entries += 1
        if entries == first + 1:
            entries, slots[levels[first]] = first, -1
        elif entries > first:
            links += 1
            bounds[links] = entries
    return links


@kernel
def index_links(
    bounds: Ints,
    levels: Codes,
    amounts: Floats,
    widest: int,
    places: Ints,
    links: Codes,
    shares: Floats,
) -> None:
    """For each level, the links of at most `widest` entries that touch it.

    bounds, levels, amounts  in
    places                   in/out  zeroed; level j gets places[j]..places[j + 1], and one is spare
    links, shares            out     there: a link's number, and the level's share of its weight

    Cost: a scattered store for each entry.
    """
    for link in range(bounds.size - 1):
        if bounds[link + 1] - bounds[link] <= widest:
            for entry in range(bounds[link], bounds[link + 1]):
                places[levels[entry] + 2] += 1
    for level in range(2, places.size):
        places[level] += places[level - 1]
    for link in range(bounds.size - 1):
        if bounds[link + 1] - bounds[link] <= widest:
            total = 0.0
            for entry in range(bounds[link], bounds[link + 1]):
                total += amounts[entry]
            for entry in range(bounds[link], bounds[link + 1]):
                place = places[levels[entry] + 1]
                places[levels[entry] + 1] = place + 1
                links[place], shares[place] = link, amounts[entry] / total


@kernel
def join_levels(
    bounds: Ints,
    levels: Codes,
    amounts: Floats,
    places: Ints,
    links: Codes,
    shares: Floats,
    first: int,
    last: int,
    totals: Floats,
    met: Codes,
    ends: Codes,
    weights: Floats,
) -> int:
    """The edges from levels first..last to later ones, one for each pair. Returns how many.

    bounds, levels, amounts  in       from `list_links`
    places, links, shares    in       from `index_links`
    totals                   scratch  by level; zeroed
    met                      scratch  by level, and one more
    ends, weights            out      two levels and a weight for each edge

    Cost: for each link, the square of its entries.
    """
    edges = 0
    for level in range(first, last):
        count = 0
        for place in range(places[level], places[level + 1]):
            link, share = links[place], shares[place]
            for entry in range(bounds[link], bounds[link + 1]):
                other, amount = levels[entry], share * amounts[entry]
                if totals[other] == 0 and amount > 0:
                    met[count] = other
                    count += 1
                totals[other] += amount
        for i in range(count):
            other = met[i]
            if other > level:
                ends[2 * edges], ends[2 * edges + 1], weights[edges] = level, other, totals[other]
                edges += 1
            totals[other] = 0.0
    return edges
