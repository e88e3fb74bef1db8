"""Seeded changes to valid files, and the limits within which a parser must answer."""

import io
import json
import re
import resource
import shutil
import signal
import sys
import traceback
import zipfile
from collections import Counter

from busdata import BusdataError
from tests.faults.trials import flip_bit, run, seeded

MOST_SECONDS = 10  # of CPU for one small file; only tells a runaway from an answer
MOST_BYTES = 500 * 2**20  # by which the memory in use may grow
NUMBERS = [b"0", b"-1", b"1", b"3", b"255", b"65536", b"1048576", b"2147483648", b"1e308", b"-1e308", b"1e-320"]
NUMBERS += [b"NaN", b"Infinity", b"", b"0.5", b"9" * 30, b"9" * 5000, "²".encode(), "٣".encode()]
WORDS = [b"", b"\0", b'"', b",", b"\n", b" ", b"..", b"/", b"\\", b"#", b"\xff", b"\\ud800", b"[" * 3000, b"a" * 5000]
BINARY = [
    b"\0\0\0\0",
    b"\xff\xff\xff\xff",
    b"\xff\x7f",
    b"\0\0\x80\x7f",
    b"\0\0\xc0\x7f",
    b"\xff\xff\x7f\x7f",
    b"\x01\0",
]
VALUES = [None, True, 0, -1, 10**400, 1e308, float("nan"), "", "x", "\0", "\ud800", [], [[]], [None], {}, {"a": []}]


class Runaway(BaseException):
    pass


def mutate(data, random, name):
    if name.endswith(".xlsx") and random.random() < 0.8:
        return _in_archive(data, random)
    if name.endswith(".json") and random.random() < 0.6:
        return json.dumps(_in_json(json.loads(data), random)).encode()
    for _ in range(random.choice([1, 1, 2, 4])):
        data = data and random.choice([flip_bit, _number, _number, _word, _binary, _lines, _cut])(data, random)
    return data


def fuzz(paths, read, rounds, title):
    """Call `read` with one of the files changed each time, and count how that ends. A failing input is kept."""

    def work():
        ends, failures = Counter(), {}
        signal.signal(signal.SIGPROF, _stop)
        for number, random in enumerate(seeded(rounds, title)):
            path = random.choice(paths)
            sound, peak = path.read_bytes(), _peak_bytes()
            path.write_bytes(mutate(sound, random, path.name))
            signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
            try:
                ends[read(path)] += 1
            except BusdataError:
                ends["refused"] += 1
            except (Exception, Runaway) as error:
                failures[_keep(path, number)] = "".join(traceback.format_exception(error, limit=-3))
            signal.setitimer(signal.ITIMER_PROF, 0)
            if _peak_bytes() - peak > MOST_BYTES:
                failures[_keep(path, number)] = "too much memory"
            path.write_bytes(sound)
        return ends, failures

    ends, failures = run(work).value
    assert not failures, "\n".join(f"{path}\n{cause}" for path, cause in failures.items())
    return ends


def _keep(path, number):
    """Under a hidden name, which later rounds pass over."""
    return shutil.copy(path, path.with_name(f".{number}-{path.name}"))


def _stop(*_):
    raise Runaway


def _peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _swap(pattern, choices, data, random):
    if not (found := list(re.finditer(pattern, data[:20000]))):
        return data
    start, end = random.choice(found).span()
    return data[:start] + random.choice([*choices, random.choice(found)[0]]) + data[end:]


def _number(data, random):
    return _swap(rb"[\d.]*\d", NUMBERS, data, random)


def _word(data, random):
    return _swap(rb"[A-Za-z_]{2,}", WORDS, data, random)


def _binary(data, random):
    """Headers come first."""
    at, new = random.randrange(min(len(data), random.choice([360, 1500, len(data)]))) & ~1, random.choice(BINARY)
    return data[:at] + new + data[at + len(new) :]


def _lines(data, random):
    lines = data.splitlines(keepends=True)
    at = random.randrange(len(lines))
    lines[at : at + 1] = random.choice([[], [lines[at]] * 2, [random.choice(lines)]])
    return b"".join(lines)


def _cut(data, random):
    return data[: random.randrange(len(data))]


def _in_json(value, random):
    if not (isinstance(value, dict | list) and value) or random.random() < 0.15:
        return random.choice(VALUES)
    key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if random.random() < 0.1:
        del value[key]
    else:
        value[key] = _in_json(value[key], random)
    return value


def _in_archive(data, random):
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, mutate(old.read(name), random, name) if "sheet1" in name else old.read(name))
    return file.getvalue()
