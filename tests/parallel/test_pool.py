import os
import sys

import pytest

from busdata.errors import BusdataError
from busdata.parallel import each


@pytest.mark.parametrize("pure", [False, True])
def test_results_come_in_order(pure):
    offset = 7
    assert list(each(lambda item: item + offset, range(500), "Adding", pure=pure)) == list(range(7, 507))


@pytest.mark.parametrize("pure", [False, True])
def test_an_error_reaches_the_caller(pure):
    with pytest.raises(ZeroDivisionError):
        list(each(lambda item: 1 / (item - 90), range(100), "Dividing", pure=pure))


@pytest.mark.skipif(sys.platform != "linux", reason="workers are processes on Linux only")
def test_a_dead_worker_is_an_error_and_no_hang():
    with pytest.raises(BusdataError, match="worker process died"):
        list(each(lambda item: os._exit(1), range(100), "Dying", pure=True))
