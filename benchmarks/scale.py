"""Fitting files that grow tenfold, on threads and on Dask workers."""

from functools import partial

import numpy as np
from harness import ROOT, isolated, peak_megabytes, timed

import wfalearn as wl

FOLDER = ROOT / "benchmarks" / ".generated"  # about a gigabyte, kept between runs
LENGTH = 25
MODELS = {
    "spectral": wl.SpectralModel,
    "n-gram": wl.NGramModel,
    "EM": wl.EMModel,
    "EM, 16-state HMM": partial(wl.EMModel, 16, "factored"),
    "default, quick": partial(wl.SequenceModel, "quick"),
}


def walks(n_symbols, n, rng):
    """A 12-state HMM. Each state of the large alphabet has a Zipf law in an order of its own."""
    machine = np.random.default_rng(0)
    moves = machine.dirichlet(np.full(12, 0.3), 12).cumsum(axis=1)
    odds = machine.dirichlet(np.full(n_symbols, 0.3), 12)
    if n_symbols > 100:
        odds = machine.exponential(size=odds.shape) ** 3 / np.arange(1, n_symbols + 1) ** 1.1
    table = (odds.cumsum(axis=1) / odds.sum(axis=1, keepdims=True) + np.arange(12)[:, None]).ravel()
    states, columns = rng.integers(12, size=n), []
    for _ in range(LENGTH):
        columns.append(np.searchsorted(table, states + rng.random(n)) % n_symbols)
        states = (moves[states] < rng.random((n, 1))).sum(axis=1).clip(max=11)
    return np.transpose(columns)


def generated(n_symbols, n_tokens, seed=1):
    path, rng = FOLDER / f"{n_symbols}-{n_tokens}.txt", np.random.default_rng(seed)
    if path.exists():
        return str(path)
    FOLDER.mkdir(parents=True, exist_ok=True)
    names = np.array([f"e{s}" for s in range(n_symbols)], object)
    with path.with_suffix(".part").open("w") as file:
        for _ in range(n_tokens // 250_000):
            rows = names[walks(n_symbols, 250_000 // LENGTH, rng)].tolist()
            file.write("\n".join(map(" ".join, rows)) + "\n")
    return str(path.with_suffix(".part").rename(path))


def fit_file(name, path, test, n_jobs=-1):
    model, seconds = timed(lambda: MODELS[name](n_jobs=n_jobs).fit(wl.stream_sequences(path)))
    peak = peak_megabytes()
    return seconds, peak, -model.score(wl.read_sequences(test)) / np.log(2)


def growth(n_symbols=20, sizes=(1, 10, 100), names=("spectral", "n-gram", "EM", "default, quick")):
    yield ["method", "symbols", "fit", "process peak", "bits a symbol"]
    test = generated(n_symbols, 250_000, 2)
    for name in names:
        for millions in sizes:
            path = generated(n_symbols, millions * 10**6)
            seconds, peak, bits = isolated("scale", "fit_file", name, path, test)
            yield [name, f"{millions}M", f"{seconds:.0f} s", f"{peak:,.0f} MB", f"{bits:.4f}"]


def zipf_growth():
    return growth(50_000, names=("spectral", "n-gram", "EM, 16-state HMM"))


def sharing():
    import dask
    from distributed import Client, LocalCluster

    path = generated(20, 100_000_000)
    probes = wl.read_sequences(generated(20, 250_000, 2))

    def fit(n_jobs, on_cluster=False):
        stream = wl.stream_sequences(path)
        stream.on_cluster = on_cluster
        model = wl.SpectralModel(12, basis="frequent", basis_length=2, n_jobs=n_jobs)
        _, seconds = timed(model.fit, stream)
        return seconds, model.score_samples(probes)

    def on_workers(n):
        with (
            dask.config.set({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}),
            LocalCluster(n_workers=n, threads_per_worker=1, dashboard_address=None) as cluster,
            Client(cluster),
        ):
            warm = wl.stream_sequences(generated(20, 10_000_000))
            warm.on_cluster = True
            wl.SpectralModel(12, basis="frequent", basis_length=2).fit(warm)
            return fit(1, True)

    yield ["", "one", "two", "speed-up", "largest change of a score"]
    wl.SpectralModel(12, basis="frequent", basis_length=2).fit(
        wl.stream_sequences(generated(20, 10**7))
    )
    reference = fit(1)
    for name, one, two in [
        ("threads", reference, fit(2)),
        ("workers", on_workers(1), on_workers(2)),
    ]:
        gap = np.abs(two[1] - reference[1]).max()
        yield [
            name,
            f"{one[0]:.1f} s",
            f"{two[0]:.1f} s",
            f"**{one[0] / two[0]:.2f}x**",
            f"{gap:.0e}",
        ]
