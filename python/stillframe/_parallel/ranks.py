"""Combines the results of MPI's ranks.

Anything that may fail on one rank is done and agreed on before the arrays are sent, so that an
error cannot leave the other ranks waiting.
"""

import pickle
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from stillframe._parallel.shares import Share, require_alike, term
from stillframe._support import extras, trees

_BUCKET_BYTES = 4 << 20
# Before MPI 4, counts and displacements are 32-bit integers.
_PIECE_BYTES = 1 << 30


def require_communicator(name: str, comm: object) -> None:
    if not isinstance(comm, extras.require("mpi4py.MPI", f"{name} with `comm`").Intracomm):
        raise TypeError(f"{name}: comm must be a communicator of mpi4py, not {comm!r}")


def _portable(error: BaseException) -> BaseException:
    try:
        copy: BaseException = pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")
    return copy


def _pieces(vector: Any) -> list[Any]:
    """Split a vector into views that are each short enough for one MPI call."""
    length = max(_PIECE_BYTES // vector.itemsize, 1)
    return [vector[start : start + length] for start in range(0, len(vector), length)]


def _broadcast_bytes(comm: Any, vector: Any, root: int) -> None:
    for piece in _pieces(vector.view(np.uint8)):
        comm.Bcast(piece, root)


def _gather(comm: Any, make: Callable[[], Any]) -> list[Any]:
    """Call `make` on every rank, and return all the results. If one rank raises, all do."""
    try:
        message = pickle.dumps(make())
    except BaseException as error:
        comm.allgather(_portable(error))
        raise
    # A long message sends only its length at first.
    messages = comm.allgather(message if len(message) * comm.size <= _PIECE_BYTES else len(message))
    for rank, sent in enumerate(messages):
        if isinstance(sent, BaseException):
            sent.add_note(f"It was raised on rank {rank}.")
            raise sent
    for rank, sent in enumerate(messages):
        if isinstance(sent, int):
            messages[rank] = message if rank == comm.rank else bytearray(sent)
            _broadcast_bytes(comm, np.frombuffer(messages[rank], np.uint8), rank)
    return list(map(pickle.loads, messages))


def _buckets(arrays: dict[int, Any]) -> Iterator[list[int]]:
    by_dtype: dict[Any, list[int]] = {}
    for number, array in arrays.items():
        by_dtype.setdefault(array.dtype, []).append(number)
    for numbers in by_dtype.values():
        bucket: list[int] = []
        size = 0
        for number in numbers:
            bucket.append(number)
            size += arrays[number].nbytes
            if size >= _BUCKET_BYTES or number == numbers[-1]:
                yield bucket
                bucket, size = [], 0


def _add_up(comm: Any, arrays: dict[int, Any]) -> Iterator[tuple[int, Any]]:
    for bucket in _buckets(arrays):
        dtype = arrays[bucket[0]].dtype
        is_short_float = dtype.kind == "f" and dtype.itemsize < 4  # MPI has no such types.
        wide = np.float32 if is_short_float else dtype
        own = np.concatenate([arrays[number].ravel() for number in bucket], dtype=wide)
        total = np.empty_like(own)
        for terms, sums in zip(_pieces(own), _pieces(total), strict=True):
            comm.Allreduce(terms, sums)
        ends = np.cumsum([arrays[number].size for number in bucket])
        for number, part in zip(bucket, np.split(total, ends[:-1]), strict=True):
            yield number, part.reshape(arrays[number].shape).astype(dtype, copy=False)[()]


def combine_ranks(comm: Any, compute: Callable[[], Share], reduce: Any) -> Any:
    """Compute this rank's share, and combine it with those of all other ranks.

    A rank with no samples has no result of its own, and takes the structure from the others.
    """
    own = Share(0, None)

    def describe() -> tuple[Any, ...]:
        nonlocal own
        own = compute()
        if not own.samples:
            return (0,)
        signature = own.signature(reduce)
        leaves = trees.leaves(own.result)
        pairs = zip(leaves, signature[1], strict=True)
        # A leaf to be concatenated is sent whole. For the others, only the dtype is sent here.
        sent = [
            leaf if shape is None or way == "concat" else np.asarray(leaf).dtype
            for leaf, (way, shape) in pairs
        ]
        return own.samples, signature, trees.map_leaves(lambda _: None, own.result), sent

    busy = [description for description in _gather(comm, describe) if description[0]]
    if not busy:
        raise ValueError("data_parallel: no rank has any samples")
    samples, signatures, forms, sent = zip(*busy, strict=True)
    require_alike(signatures)
    leaves = trees.leaves(own.result)
    results, terms = {}, {}
    columns = zip(signatures[0][1], zip(*sent, strict=True), strict=True)
    for number, ((way, shape), column) in enumerate(columns):
        if shape is None or way == "concat":
            results[number] = None if shape is None else np.concatenate(column)
            continue
        dtype = np.result_type(*column)
        leaf = np.asarray(leaves[number], dtype) if own.samples else np.zeros(shape, dtype)
        terms[number] = np.asarray(term(leaf, way, own.samples / sum(samples)))
    results.update(_add_up(comm, terms))
    return trees.with_leaves(forms[0], (results[number] for number in sorted(results)))


def broadcast_tree(comm: Any, tree: Any, root: int) -> Any:
    arrays: list[Any] = []

    def describe() -> Any:
        if comm.rank != root:
            return None
        leaves = trees.leaves(tree)
        are_plain = [type(leaf) is np.ndarray and leaf.dtype.kind in "biufc" for leaf in leaves]
        pairs = list(zip(leaves, are_plain, strict=True))
        arrays.extend(leaf.copy("A") for leaf, is_plain in pairs if is_plain)
        rest = trees.with_leaves(tree, (None if is_plain else leaf for leaf, is_plain in pairs))
        return rest, are_plain, [(own.shape, own.dtype, "CF"[own.flags.fnc]) for own in arrays]

    rest, are_plain, types = _gather(comm, describe)[root]
    arrays = arrays or [np.empty(*type_) for type_ in types]
    for array in arrays:
        _broadcast_bytes(comm, array.ravel("A"), root)
    received = iter(arrays)
    pairs = zip(trees.leaves(rest), are_plain, strict=True)
    return trees.with_leaves(rest, (next(received) if sent else leaf for leaf, sent in pairs))
