"""One or more cases for each native function. `test_operations` fails if a function has none.

A case is statements and a last expression, over the variables of `arguments`. Marks may go
before it: a digit for the least rank of `a`, and dtype kinds before a colon.
"""

CASES = {
    "ufuncs": """
        np.add(a, b, out=c, where=mask)
        f: np.divide(a, b, out=c, where=mask)
        f: np.log(a, out=(c,), where=a > 0)
        fc: np.multiply(a, x, c)
        np.multiply(a, b, dtype=dtype)
        a * 2j + b
        f: a.T ** 2 - (1 + 2j) * abs(a.T)
        c: a.T ** 2 - (1 + 2j) * a.T.real
        c: np.absolute(a)
        c: a / b, a**0.5, a**-1, a**3
        c: a ** (x + 1.5)
        c: a / (x + 0.25j), a / 3j, a / x
        c: a.real + 1, a.imag, a.conj(), np.real(a), np.imag(a), a.conjugate()
        c: np.angle(a)
        c: a.real = c.imag; a.imag *= 2; a
        1c: z = a.ravel()[0]; z * z + x, abs(z), z.real, z / 3, complex(z), z == z, bool(z)
        a.astype(dtype)
        1 a + [1], [x] * a
        divmod(a, b)
    """,
    "methods": """
        1 np.add.reduce(a), np.multiply.reduce(a, ax), np.logical_or.reduce(a, axis=None)
        biuf: np.maximum.reduce(a, ax, keepdims=True)
        iuf: np.subtract.reduce(a, ax), np.fmax.reduce(a, ax, keepdims=True)
        biu: np.bitwise_xor.reduce(a, ax), np.logical_xor.accumulate(a, ax)
        biuf: np.add.accumulate(a, ax), np.minimum.accumulate(a, ax)
        np.add.reduceat(a, abs(i.ravel()) // 2)
        biuf: np.maximum.reduceat(a, abs(j.ravel()) // 2, axis=-1)
        np.add.outer(a, v), np.multiply.outer(v, x)
        np.add.at(a, i, c[i])
        iuf: np.add.at(a, i, 1); np.negative.at(a, i); np.multiply.at(a, i, 2)
        2iuf: np.subtract.at(a, (i, ..., j), a[i, ..., j])
        np.cumsum(a), a.cumsum(ax), np.cumsum(a, ax, dtype)
        np.cumprod(a, ax), v.cumprod()
    """,
    "indexing": """
        a[i]
        a[..., j]
        2 a[i, ..., j]
        2 a[1:, None, ..., j]
        3 a[i, 0], a[0, ::-1, ..., j]
        2 a[i[..., None], np.arange(a.shape[1])]
        1 a[[0, -1, 0]]
        1 a[mask]
        1 a[mask[..., 0] if a.ndim > 1 else mask]
        2 a[:, mask[0]]
        a[i] = x
        a[i] = c[i]
        a[..., j] = a[..., j[::-1]]
        a[i] += c[i]
        1 a[np.arange(len(a))[::-1]] = a
        1 a[:] = a[np.arange(len(a))[::-1]]
        1 a[mask] = x
        1 a[mask] = c[mask] * 2 + a[mask]
        1f: a[a > 0] = 1 / a[a > 0]
        1 a[mask] += c[mask]
        1f: a[mask] = np.log(a[mask]) / c[mask]; np.sqrt(c[a > 0]).sum()
        1 a[mask] = c[mask][::-1]
        2 a[mask[..., 0]] = 1
        1 a[mask].sum(), (a[mask] * c[mask]).mean()
        1biuf: a[mask].max(), a[mask].any()
        m[...] = [[x]]
        np.take(a, i, 0), a.take(j, axis=-1), np.take(a, 0)
        np.take_along_axis(a, np.argmax(mask, ax, keepdims=True), ax)
    """,
    "searching": """
        1 np.nonzero(a), a.nonzero(), np.where(mask), np.argwhere(a), np.flatnonzero(a)
        np.where(mask, a, b), np.where(b, x, a)
        np.select([mask, a != b], [a, b], x)
        biuf: np.argmax(a), a.argmin(), np.argmin(a, ax), a.argmax(ax, keepdims=True)
        biuf: np.searchsorted(u, a), u.searchsorted(v, side="right"), np.searchsorted(u, x)
        biuf: np.digitize(a, u), np.digitize(v, u, right=True)
        biuf: np.interp(a, np.arange(len(v)) / 8 - 1, v), np.interp(x, u, u, left=-1, right=x)
        np.unravel_index(n, a.shape)
        iu: np.bincount(abs(v)), np.bincount(abs(v), w, minlength=n)
        1iuf: np.histogram(a), np.histogram(a, n + 1, (-1, 2), density=True)
        iuf: np.histogram(v, 5, weights=w / 3), np.histogram(v, u)
        biuf: np.clip(a, 0, x), a.clip(b, 2)
        f: np.round(a, 1), a.round(), np.around(a * 30, -1)
    """,
    "reductions": """
        np.sum(a), a.sum(ax), np.sum(a, keepdims=True)
        biuf: np.prod(a), a.prod(ax)
        biuf: np.min(a), np.max(a, ax), np.amin(a), np.amax(a), a.min() + a.max()
        np.any(a), np.all(a, ax), a.any(ax), a.all(), np.count_nonzero(a), np.count_nonzero(a, ax)
        np.mean(a), a.mean(ax, keepdims=True)
        1f: a[..., 1:].sum(), np.sum(a[..., 1:], dtype="f4"), a[..., ::2].mean()
        np.var(a), a.var(ax, ddof=1), np.std(a, ax, keepdims=True), a.std()
        np.average(a), np.average(a, ax, abs(c) + 1), np.average(m, -1, abs(m[0]) + 1)
        np.cov(m), np.cov(v, w), np.cov(m, rowvar=False, bias=True)
        iuf: np.ptp(a), np.ptp(a, ax)
        2 np.trace(a), a.trace(k, -1, 0)
        1 np.linalg.norm(a), np.linalg.norm(a, axis=ax, keepdims=True)
        np.linalg.norm(v, 1), np.linalg.norm(v, np.inf), np.linalg.norm(m, "fro")
        np.isclose(a, b), np.allclose(a, c, 1, x), np.isclose(a, x, atol=0.25, equal_nan=True)
        np.array_equal(a, c), np.array_equal(a, a)
        np.nansum(a), np.nansum(a, ax), np.nancumsum(a, ax), np.nanmean(a), np.nanmean(a, ax)
        biuf: np.nanprod(a, ax), np.nancumprod(v)
        biuf: np.nanmin(a), np.nanmax(a, ax), np.nanargmin(a, ax), np.nanargmax(a)
        biuf: np.nanvar(a), np.nanstd(a, ax, ddof=1)
        f: np.nan_to_num(a), np.nan_to_num(a, nan=x, posinf=2)
    """,
    "creation": """
        np.zeros(a.shape, dtype), np.ones((n, 2), order="F"), np.full(a.shape, b), np.full(n, x)
        np.zeros_like(a), np.ones_like(a, dtype), np.full_like(a, x)
        np.empty(n).shape, np.empty_like(a).shape, np.ndarray((n, 2), dtype).dtype
        np.copy(a), a.copy(), np.array(a), np.asarray(a), np.asanyarray(a, dtype)
        np.ascontiguousarray(a), np.asfortranarray(a), np.array(a, order="C", ndmin=3)
        np.array([[x, n], [k, True]]), np.asarray((a, c)), np.array([]), np.array([x, n], dtype)
        np.array([[v, w], [w, v]]), np.array([v.sum(), x, 1j])
        a.fill(x); np.copyto(c, a, where=mask); c
        a.sum().item()
        np.bool(x), np.int8(n), np.int16(a), np.int32(n), np.int64(x), np.float16(a)
        np.uint8(n), np.uint16(n), np.uint32(n), np.uint64(n), np.float32(x), np.float64(n)
        np.complex64(a), np.complex128(x + 1j)
        np.arange(n), np.arange(k, 9, n + 1), np.arange(x, 7, 0.3), np.arange(9, k, -2, dtype)
        np.linspace(x, 7, n + 2), np.linspace(k, 9.3, 7, False), np.linspace(0, 9, dtype=dtype)
        np.logspace(k, 3, n + 2), np.logspace(0, x + 2, base=2)
        np.meshgrid(v, u), np.meshgrid(u, v, w, indexing="ij", sparse=True)
        np.mgrid[0:n, k:4], np.mgrid[0:1:5j, -1:1:0.3], np.mgrid[k:x], np.mgrid[x:7:4j]
        np.ogrid[:n, 0:1:3j], np.indices((n, 2, 3)), np.indices([n], dtype)
        np.eye(n), np.eye(n, 4, k, dtype), np.identity(n), np.tri(n, 3, k)
        np.diag(v, k), np.diag(m, k), np.diagonal(m), s.diagonal(k, -1, -2)
        1 np.triu(a, k), np.tril(a)
        np.fill_diagonal(m, x)
        [item for item in np.ndenumerate(a.copy())], [x for x in a.copy().flat]
        a.flat[k] = x; a.flat[n] * 2
        [(p, q) for p, q in np.ndindex(n, 2)], sum(1 for _ in np.ndindex(a.shape))
    """,
    "shapes": """
        np.shape(a), np.size(a), np.ndim(a), a.nbytes, np.isscalar(a), np.isscalar(x)
        np.iscomplexobj(a), np.isrealobj(a), np.issubdtype(a.dtype, np.floating), np.dtype(dtype)
        np.result_type(a, dtype), np.promote_types(a.dtype, dtype), np.can_cast(a.dtype, dtype)
        f: np.finfo(a.dtype).eps * a, np.iinfo(np.int32).max
        np.ravel(a), a.ravel("F"), a.flatten(), a.flatten("F")
        np.reshape(a, -1), a.reshape(1, *a.shape)
        np.transpose(a), a.transpose()
        np.swapaxes(a, 0, ax), a.swapaxes(ax, -1), np.moveaxis(a, ax, 0)
        np.squeeze(a), a[None].squeeze(0), np.expand_dims(a, 0), np.expand_dims(a, (0, -1))
        np.broadcast_to(b, a.shape), np.atleast_1d(a), np.atleast_2d(a)
        np.flip(a), np.flip(a, ax), np.flipud(m), np.fliplr(m)
        np.lib.stride_tricks.sliding_window_view(a, 2, ax)
        np.lib.stride_tricks.sliding_window_view(m, (2, 2)).sum(axis=(2, 3))
        np.concatenate((a, c), ax), np.concatenate([v, w, [x]]), np.concatenate((a, v), None)
        np.stack((a, c)), np.stack([a, c, a], -1)
        np.vstack((a, c)), np.hstack([a, c]), np.dstack((a, c))
        np.column_stack((v, w)), np.append(a, x), np.append(m, m, 1)
        np.r_[v, x, 0:3, w], np.c_[v, w], np.r_[m, m]
        np.split(a, [1, n], ax), np.array_split(a, 3, ax), np.split(a, 1)
        np.tile(a, 2), np.tile(v, (n, 2))
        np.repeat(a, n), a.repeat(2, ax)
        np.roll(a, k, ax), np.roll(a, n), np.roll(m, (k, 1), (0, 1))
        1 np.pad(a, n), np.pad(a, (1, 2), constant_values=x), np.pad(m, ((0, 1), (2, 0)), "edge")
        1 np.pad(a, 1, "wrap"), np.pad(a, 1, mode="reflect"), np.pad(a, (0, 1), "symmetric")
    """,
    "products": """
        np.diff(a, axis=ax), np.diff(v, 2)
        1iufc: np.gradient(a), np.gradient(a, 0.3, axis=ax, edge_order=2)
        iufc: np.cross(v[:3], w[:3]), np.cross(m[:, :3], v[:3])
        biuf: np.convolve(v, w[:30]), np.correlate(v, w, "same")
        np.convolve(v, u), np.convolve(v, u, "same"), np.convolve(v, u, "valid"), np.correlate(v, u)
        np.dot(m, p), m.dot(p), np.matmul(s, p), v @ w, np.dot(v, w)
        np.vdot(v, w), np.vdot(a, c)
        m @ m.T, m.T.dot(m), m @ p[:, 0], np.dot(m, p[:, 0]), m[0] @ p, np.dot(m[0], p)
        np.outer(a, v)
        np.inner(v, w), np.inner(m, m)
        np.tensordot(m, p, 1), np.tensordot(a, c, (ax, ax)), np.tensordot(v, w, 0)
        np.einsum("ij,jk->ik", m, p), np.einsum("i,i", v, w), np.einsum("ij,ij,jk->ki", m, m, p)
        np.einsum("...ii->...i", s), np.einsum("...ii", s)
        np.einsum("ji", m), np.einsum("ij->j", m)
        1 np.einsum("...i,...i->...", a, c), np.einsum("i...,j", a, v)
        np.linalg.inv(s), np.linalg.det(s), np.linalg.cholesky(s)
        np.linalg.solve(s, p), np.linalg.solve(s, m[0])
        np.fft.ifft(np.fft.fft(m.astype(complex))), np.fft.ifft2(np.fft.fft2(m.astype(complex)))
        np.fft.ifftn(np.fft.fftn(m.astype(complex))), np.fft.rfft(np.fft.irfft(m.astype(complex)))
        np.fft.rfft2(np.fft.irfft2(m.astype(complex)))
        np.fft.rfftn(np.fft.irfftn(m.astype(complex)))
    """,
}
