import os
import time
from functools import partial

import pytest

from spallwatch.errors import InputError
from spallwatch_services.cli.batch import run_batch


def meet(number, folder):
    """Waits for a second process, so it ends only if two work at once."""
    (folder / str(os.getpid())).touch()
    deadline = time.monotonic() + 60
    while len(list(folder.iterdir())) < 2 and time.monotonic() < deadline:
        time.sleep(0.01)
    if number == 500:
        raise InputError("bad")
    return number


@pytest.mark.skipif(os.cpu_count() < 2, reason="needs two cores")
def test_a_long_batch_is_shared_out_and_keeps_its_order(tmp_path):
    outcomes = list(run_batch(partial(meet, folder=tmp_path), range(1000), "Working"))
    assert str(outcomes.pop(500)) == "bad"
    assert outcomes == [*range(500), *range(501, 1000)]
    assert len(list(tmp_path.iterdir())) >= 2


def test_a_short_batch_stays_in_this_process():
    assert list(run_batch(lambda _: os.getpid(), range(50), "Working")) == [os.getpid()] * 50


def test_a_killed_worker_is_reported():
    with pytest.raises(InputError, match="worker was killed"):
        list(run_batch(os._exit, [1, 1], "Working", workers=2))
