"""Partitioning a grid into rectangular shards."""


def partition_grid(shape: tuple[int, ...], index: int, count: int) -> list[slice]:
    """Return the slices of shard `index` (from 0) of `count`.

    The first axis is divided, and a later one only if those before it are too short.
    """
    length = shape[0]
    if count <= length:
        return [slice(length * index // count, length * (index + 1) // count)]
    position = index * length // count
    start, stop = ((count * i + length - 1) // length for i in (position, position + 1))
    return [slice(position, position + 1), *partition_grid(shape[1:], index - start, stop - start)]
