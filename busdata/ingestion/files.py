"""A dataset's files by their content, without reading again those that have not changed."""

import time
from dataclasses import dataclass
from functools import cached_property

from busdata.media.pictures import Unreadable
from busdata.sources.tree import Tree
from busdata.store.cache import Cache
from busdata.store.digests import digest

SETTLED_NS = 2 * 10**9  # FAT keeps times to 2 s, so a younger file could still change without a trace


@dataclass
class File:
    tree: Tree
    name: str
    cache: Cache

    @cached_property
    def data(self) -> bytes:
        try:
            return self.tree.read(self.name)
        except OSError as error:
            raise Unreadable(str(error.strerror).lower()) from error

    @cached_property
    def hash(self) -> str:
        path = self.tree.path(self.name)
        try:
            status = path.stat()
        except OSError as error:
            raise Unreadable(str(error.strerror).lower()) from error
        # The change time moves even when a program puts the modification time back.
        stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
        known = self.cache.recall(f"file/{path}")
        if known and known["stamp"] == stamp:
            return str(known["hash"])
        settled = abs(time.time_ns() - status.st_ctime_ns) > SETTLED_NS
        found = digest(self.data)
        if settled:
            self.cache.remember(f"file/{path}", {"stamp": stamp, "hash": found})
        return found
