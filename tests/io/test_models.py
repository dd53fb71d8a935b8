import numpy as np
import pandas as pd
import pytest

import kohort
from tests.io.models import rewrite
from tests.support import B


@pytest.fixture
def saved(tmp_path):
    kohort.save(kohort.KMeans(2, random_state=0).fit(B), tmp_path / "m.kohort")
    return tmp_path / "m.kohort"


@pytest.mark.parametrize(
    "seed", [3, np.int8(3), np.random.RandomState(0), np.random.default_rng(0)]
)
def test_a_loaded_model_is_the_saved_one(tmp_path, seed):
    table = pd.DataFrame({"größe": B[:, 0], "b": B[::-1, 0]}, dtype="f4")
    model = kohort.KMeans(2, init="random", random_state=seed).fit(table)
    kohort.save(model, tmp_path / "m.kohort")
    loaded = kohort.load(tmp_path / "m.kohort")
    assert vars(loaded).keys() == vars(model).keys()
    for name in vars(model).keys() - {"random_state"}:
        np.testing.assert_array_equal(getattr(loaded, name), getattr(model, name), strict=True)
    np.testing.assert_array_equal(loaded.fit(table).labels_, model.fit(table).labels_)


def test_code_is_refused_and_the_old_file_kept(saved):
    before = saved.read_bytes()
    with pytest.raises(ValueError, match=r"KMeans\.metric"):
        kohort.save(kohort.KMeans(metric=lambda a, b: 0), saved)
    assert saved.read_bytes() == before


def test_an_interrupted_write_leaves_the_old_file_alone(saved, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    before, model = saved.read_bytes(), kohort.KMeans(3).fit(B)
    monkeypatch.setattr(np.lib.format, "write_array", interrupt)
    with pytest.raises(KeyboardInterrupt):
        kohort.save(model, saved)
    assert (list(saved.parent.iterdir()), saved.read_bytes()) == ([saved], before)


def test_a_newer_format_says_so(saved):
    rewrite(saved, lambda document: document.update(format=99))
    with pytest.raises(ValueError, match=r"format 99, newer.*Upgrade"):
        kohort.load(saved)


@pytest.mark.parametrize("name", ["save", "__version__", "os.system"])
def test_only_estimators_are_rebuilt(saved, name):
    rewrite(saved, lambda document: document["model"].update(estimator=name))
    with pytest.raises(ValueError, match="damaged"):
        kohort.load(saved)


def test_damage_is_reported_or_harmless(saved):
    content, expected, refusals = saved.read_bytes(), vars(kohort.load(saved)), []
    for at in range(len(content)):
        flipped = content[:at] + bytes([content[at] ^ 0x55]) + content[at + 1 :]
        for damaged in (flipped, content[:at]):
            saved.write_bytes(damaged)
            try:
                np.testing.assert_equal(vars(kohort.load(saved)), expected)
            except ValueError as error:
                refusals.append(str(error))
    assert len(refusals) > 1.5 * len(content)
    assert all("m.kohort is damaged" in refusal for refusal in refusals)
