"""Results for a seed do not depend on the workers; and calibration tells a right model from a wrong one."""

import os
import time
from functools import partial

import numpy as np
import pytest
from distributed import LocalCluster
from threadpoolctl import threadpool_info, threadpool_limits

import clinbayes as cb
from clinbayes.core import parallel
from clinbayes.core.errors import ResourceError
from clinbayes.core.parallel import spread
from clinbayes.reports.calls import reproducible
from validation import calibration
from validation.scenarios import trial


def test_calibration_passes_a_right_model_and_catches_wrong_ones():
    assert calibration.calibrate(trial.proportion, 100)[0].ok
    assert not calibration.calibrate(calibration.wrong_prior, 100)[0].ok
    assert not calibration.calibrate(calibration.wrong_likelihood, 300)[0].ok


def test_processes_give_the_serial_result():
    serial, shared = (calibration.calibrate(trial.proportion, 12, jobs=jobs)[0].ranks for jobs in (1, 2))
    assert np.array_equal(serial, shared)


@pytest.mark.filterwarnings("ignore")
def test_a_cluster_that_loses_a_worker_gives_the_serial_result(tmp_path):
    def task(marker, index):
        if marker and index == 20 and not marker.exists():
            marker.touch()
            os._exit(1)
        time.sleep(0.02)
        return np.random.default_rng([1, index]).random(), os.getpid()

    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        local_directory=tmp_path,
        silence_logs=50,
    ) as cluster:
        found = spread(partial(task, tmp_path / "lost"), range(40), scheduler=cluster.scheduler_address)
        ranks = calibration.calibrate(trial.proportion, 12, scheduler=cluster.scheduler_address)[0].ranks
    assert (tmp_path / "lost").exists()
    assert os.getpid() not in {pid for _, pid in found}
    assert [value for value, _ in found] == [task(None, index)[0] for index in range(40)]
    assert np.array_equal(ranks, calibration.calibrate(trial.proportion, 12)[0].ranks)


@pytest.mark.filterwarnings("ignore")
def test_a_cluster_with_no_workers_is_reported(monkeypatch):
    monkeypatch.setattr(parallel, "PATIENCE", 2)
    cluster = LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None, silence_logs=50)
    with cluster, pytest.raises(ResourceError, match="no workers"):
        spread(abs, range(3), scheduler=cluster.scheduler_address)


def test_an_analysis_uses_one_blas_thread_and_restores_the_rest():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    @reproducible
    def analysis():
        assert threads() == {1}
        return cb.proportion("2/20")

    with threadpool_limits(2):
        analysis()
        assert threads() == {2}
