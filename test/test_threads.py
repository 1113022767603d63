"""Work on a second thread gives what it gives on one."""

import threading

import pytest
from raycast import Box, Raycaster

from grasp_perception.utils import threads


def test_the_grasps_do_not_depend_on_the_number_of_threads(pipeline, monkeypatch):
    frame, found = Raycaster(0.7, 25).frame(Box(), Box(xy=(0.15, 0.1)), noise=0.001), []
    for count in (1, 2):
        monkeypatch.setattr(threads, "_threads", count)
        found.append(pipeline.detect(frame))
    assert found[0] and found[0] == found[1]


def test_an_error_on_the_second_thread_reaches_the_caller(monkeypatch):
    monkeypatch.setattr(threads, "_threads", 2)
    started = threading.Event()
    result = threads.in_background(lambda: started.set() or 1 / 0)
    assert started.wait(10)
    with pytest.raises(ZeroDivisionError):
        result()


def test_work_does_not_wait_for_a_busy_second_thread(monkeypatch):
    monkeypatch.setattr(threads, "_threads", 2)
    free = threading.Event()
    busy = threads.in_background(lambda: free.wait(10))
    assert threads.in_background(threading.get_ident)() == threading.get_ident()
    free.set()
    assert busy()
