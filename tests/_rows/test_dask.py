"""What only a cluster can show: where rows are, what is lazy, and what a lost worker does."""

import os
import signal

import numpy as np
import psutil
import pytest

from kohort import KMeans
from kohort._algorithms import lloyd
from kohort.estimators._input import rows_for
from tests.support import blobs

da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

X = blobs(4000, 4, 6, spread=1.5)[0]
START = {"n_clusters": 6, "init": X[:6], "tol": 0}


@pytest.fixture(autouse=True)
def on_workers(client):
    with client.as_current():
        yield


def test_the_local_cluster_listens_on_loopback_alone(client):
    processes = psutil.Process(), *psutil.Process().children(recursive=True)
    sockets = [socket for process in processes for socket in process.net_connections()]
    assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_a_pass_is_one_task_on_each_worker_even_if_one_held_everything(client):
    first = next(iter(client.nthreads()))
    chunks = [client.scatter(part, first) for part in np.split(X, 8)]
    array = da.concatenate([da.from_delayed(chunk, (500, 4), float) for chunk in chunks])
    rows = rows_for(KMeans(), array, reset=True)
    homes = rows.map(lambda _: os.getpid())
    assert sorted(map(homes.count, set(homes))) == [4, 4]
    assert os.getpid() not in homes
    before = client.cluster.scheduler.n_tasks
    assert rows.reduce(len) == 4000
    assert client.cluster.scheduler.n_tasks - before == 2


def test_predictions_are_lazy():
    def refuse(block):
        raise OSError("read too soon")

    model = KMeans(**START).fit(da.from_array(X, chunks=1000))
    assert isinstance(model.labels_, da.Array)
    labels = model.predict(da.from_array(X, chunks=1000).map_blocks(refuse, meta=X[:0]))
    assert labels.shape == (4000,)
    with pytest.raises(OSError, match="too soon"):
        labels.compute()


def test_frames_give_names_and_weights():
    import pandas as pd

    table = pd.DataFrame(X, columns=list("abcd")).assign(w=np.arange(4000) % 3).convert_dtypes()
    frame = dd.from_pandas(table, npartitions=3)
    frame, table = frame[frame.a > -2], table[table.a > -2]
    model = KMeans(**START).fit(frame[list("abcd")], sample_weight=frame.w)
    expected = KMeans(**START).fit(table[list("abcd")], sample_weight=table.w)
    np.testing.assert_allclose(model.cluster_centers_, expected.cluster_centers_, atol=1e-9)
    assert model.feature_names_in_.tolist() == list("abcd")
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[list("dcba")])
    with pytest.raises(ValueError, match="'w' of X holds"):
        model.fit(frame.assign(w="text"))
    with pytest.raises(ValueError, match="n_samples=0"):
        model.fit(frame[frame.a > 1e9])


def test_a_killed_worker_changes_nothing(client, monkeypatch):
    expected, passes, hard_sums = KMeans(**START).fit(X), [], lloyd.hard_sums
    victim = next(iter(client.run(os.getpid).values()))

    def fatal(shard):
        if os.getpid() == victim:
            os.kill(victim, signal.SIGKILL)

    def interrupted(rows, *args):
        passes.append(rows)
        if len(passes) == 3:
            rows.map(fatal)
        return hard_sums(rows, *args)

    monkeypatch.setattr(lloyd, "hard_sums", interrupted)
    model = KMeans(**START).fit(da.from_array(X, chunks=500))
    client.wait_for_workers(2, timeout=60)
    assert victim not in client.run(os.getpid).values()
    assert model.n_iter_ == expected.n_iter_ > 3
    np.testing.assert_allclose(model.cluster_centers_, expected.cluster_centers_, atol=1e-9)
    np.testing.assert_array_equal(model.labels_, expected.labels_)


def test_rows_sent_from_here_are_sent_again_after_a_loss(client):
    from kohort._rows.clusters import with_rows_sent

    victim, attempts = next(iter(client.run(os.getpid).values())), []

    def fit(array):
        attempts.append(None)
        if len(attempts) == 1:
            os.kill(victim, signal.SIGKILL)
        return KMeans(**START).fit(array).cluster_centers_

    centres = with_rows_sent(client, X, fit)
    client.wait_for_workers(2, timeout=60)
    assert len(attempts) > 1
    np.testing.assert_allclose(centres, KMeans(**START).fit(X).cluster_centers_, atol=1e-9)
