"""Run work in a forked process that something goes wrong in. BUSDATA_FAULT_ROUNDS multiplies the seeded rounds."""

import errno
import os
import pickle
import resource
import signal
import sys
import tempfile
import traceback
from itertools import count
from random import Random
from typing import Any, NamedTuple

import cv2

from busdata import BusdataError

ROUNDS = int(os.environ.get("BUSDATA_FAULT_ROUNDS", "1"))
STUCK = 300  # seconds; only ends a process that would wait for ever
CHANGES = ("os.mkdir", "os.rename", "os.remove", "os.rmdir", "sqlite3.connect")


class Outcome(NamedTuple):
    end: str  # done, refused or killed
    value: Any  # the result, the message or the signal
    steps: int = 0  # changes to files and folders
    cpu: float = 0


def seeded(rounds, *words):
    """A generator for each round."""
    return [Random(f"{words}/{number}") for number in range(rounds * ROUNDS)]


def start(work, fault=None):
    """Begin `work` in a process of its own, and return the function that waits for it.

    `fault` is called with 0 at the start, and with the number of each step before that is taken.
    """
    file = tempfile.TemporaryFile()  # noqa: SIM115
    cv2.setNumThreads(1)  # ends OpenCV's threads, for which the child would wait for ever
    if not (child := os.fork()):
        try:
            signal.alarm(STUCK)
            outcome = _attempt(work, fault or (lambda step: None))
            resource.setrlimit(resource.RLIMIT_FSIZE, (resource.getrlimit(resource.RLIMIT_FSIZE)[1],) * 2)
            pickle.dump(outcome, file)
            file.flush()
        finally:
            os._exit(0)

    def finish():
        _, status, usage = os.wait4(child, 0)
        with file:
            if os.WIFSIGNALED(status):
                assert os.WTERMSIG(status) in (signal.SIGKILL, signal.SIGPROF), signal.Signals(os.WTERMSIG(status))
                return Outcome("killed", os.WTERMSIG(status))
            file.seek(0)
            outcome = pickle.load(file)
        assert outcome.end != "crashed", outcome.value
        return outcome._replace(cpu=usage.ru_utime + usage.ru_stime)

    return finish


def run(work, fault=None):
    return start(work, fault)()


def killed_at(moment):
    return lambda step: step == moment and os.kill(os.getpid(), signal.SIGKILL)


def killed_after(seconds):
    """Of CPU time, so that a busy machine does not move the moment. The signal allows no cleaning up."""
    return lambda step: step or signal.setitimer(signal.ITIMER_PROF, seconds)


def files_limited_to(size):
    hard = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
    return lambda step: step or resource.setrlimit(resource.RLIMIT_FSIZE, (size, hard))


def failing_at(moment):
    def fault(step):
        if step == moment:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    return fault


def flip_bit(data, random):
    at = random.randrange(len(data))
    return data[:at] + bytes([data[at] ^ 1 << random.randrange(8)]) + data[at + 1 :]


def _attempt(work, fault):
    steps = count(1)

    def watch(event, arguments):
        if event in CHANGES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            fault(next(steps))

    sys.dont_write_bytecode = True
    sys.addaudithook(watch)
    try:
        fault(0)
        return Outcome("done", work(), next(steps) - 1)
    except BusdataError as error:
        return Outcome("refused", str(error))
    except BaseException:
        return Outcome("crashed", traceback.format_exc())
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
