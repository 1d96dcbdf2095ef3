"""No cache changes an answer, and none holds anybody's data. Expected values are SciPy's densities and closed forms."""

import os
import subprocess
import sys

import numpy as np
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import clinbayes as cb
from clinbayes.engines.tensor import cache, compile
from clinbayes.engines.tensor.density import Density

ARM = np.array([0.0, 0, 0, 1, 1, 1])
Y = np.array([0.1, -0.3, 0.4, 2.2, 2.9, 1.8])


def regression(arm, y, wrap=lambda name, values: values):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("b", 0, 3) * wrap("arm", arm), 1, observed=wrap("seen", y))
    return model


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.permutations(range(6)), st.floats(0.2, 5), st.booleans())
def test_data_edited_in_place_give_the_new_density(order, unit, as_data):
    arm, y = ARM.copy(), Y.copy()
    for _ in range(2):
        model = regression(arm, y, pm.Data) if as_data else regression(arm, y)
        exact = stats.norm(0, 3).logpdf(0.7) + stats.norm(0.7 * arm).logpdf(y).sum()
        assert Density(model)(np.array([0.7])) == pytest.approx(exact)
        arm[:] = arm[order]
        y *= unit


@pytest.mark.parametrize("engine", [cb.integrate, cb.sample])
def test_a_shuffled_arm_gives_the_new_posterior_with_no_compilation(engine):
    arm, misses = ARM.copy(), []
    for _ in range(2):
        found = engine(regression(arm, Y))["b"]
        assert found.summary().mean == pytest.approx(arm @ Y / (3 + 1 / 9), abs=5 * found.error_of_mean())
        misses.append([each.cache_info().misses for each in (compile._compile_native, compile._compile_batched)])
        arm[:] = 1 - arm
    assert misses[0] == misses[1]


def test_a_change_to_our_code_changes_the_key(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "folder", lambda: tmp_path)
    for version in ("one", "one", "other"):
        monkeypatch.setattr(cache, "code_version", lambda version=version: version)
        compile._compile_batched.cache_clear()
        Density(regression(ARM, Y))(np.zeros(1))
    assert len(list(tmp_path.iterdir())) == 2


SCRIPT = """
import numpy as np, pymc as pm, clinbayes as cb
from clinbayes.engines.tensor.density import Density
with pm.Model(coords={"patient": ["Quentin Zebedee", "b", "c"]}) as model:
    mean = pm.Normal("b") * np.array([61.123456, 7.654321, 3.1])
    pm.Normal("y", mean, 9.87654321, observed=[1.2345678, 2.5, 3.5], dims="patient")
density = Density(model)
print(density(density.start), density.native(density.start)[0] if NATIVE else "")
"""
EXACT = stats.norm.logpdf(0) + stats.norm(0, 9.87654321).logpdf([1.2345678, 2.5, 3.5]).sum()


def run(folder, native):
    flags = {"PYTENSOR_FLAGS": f"base_compiledir={folder}"}
    command = [sys.executable, "-c", f"NATIVE = {native}{SCRIPT}"]
    done = subprocess.run(command, env=os.environ | flags, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [float(each) for each in done.stdout.split()] == pytest.approx([EXACT] * (1 + native))


def test_the_cache_holds_no_data_and_may_be_damaged(tmp_path):
    run(tmp_path, native=True)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert {".pickle", ".nbc"} <= {path.suffix for path in files}
    stored = b"".join(path.read_bytes() for path in files)
    numbers = (61.123456, 7.654321, 9.87654321, 1.2345678)
    for secret in (b"Zebedee", *(np.float64(x).tobytes() for x in numbers), *(str(x).encode() for x in numbers)):
        assert secret not in stored
    for path in files:
        path.write_bytes(path.read_bytes()[:40])
    run(tmp_path, native=True)


def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path):
    (tmp_path / "file").touch()
    script = f"import clinbayes.engines.tensor\nNATIVE = False{SCRIPT}"
    flags = {"PYTENSOR_FLAGS": f"base_compiledir={tmp_path}/file/cache"}
    done = subprocess.run([sys.executable, "-c", script], env=os.environ | flags, capture_output=True, text=True)
    assert float(done.stdout) == pytest.approx(EXACT), done.stderr


def test_whole_numbers_as_parameters_are_divided_as_reals():
    with pm.Model() as model:
        pm.Gamma("x", 3, 200, default_transform=None)
        pm.Exponential("y", 7, default_transform=None)
    exact = stats.gamma(3, scale=1 / 200).logpdf(0.01) + stats.expon(scale=1 / 7).logpdf(0.2)
    assert Density(model)(np.array([0.01, 0.2])) == pytest.approx(exact)
