"""A small study with one artefact of every kind, and a command of every kind that changes it."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import busdata
from busdata.phantoms.files import write_dicom
from tests.scenes import phantom, save, save_all, strangers

DECISIONS = "decision,sample,other,time\nconfirm,open/002.png,open/003.png,2025-01-31T14:05:00Z\n"
# Each leaks by one route alone: a detected copy, the user's word, and a hospital's hashed id.
LEAKS = {"copy": ("000.png", "copy.png"), "confirmed": ("002.png", "003.png"), "patient": ("0.dcm", "1.dcm")}
UNCOMPARED = ("manifests/cache/", "manifests/.lock")


@dataclass(frozen=True)
class Study:
    root: Path

    @property
    def manifests(self):
        return self.root / "manifests"

    def build(self):
        images = strangers(4) | {"copy.png": phantom(0).image[10:, 12:]}
        save_all(self.root / "open", images | {f"00{seed}_mask.png": phantom(seed).mask for seed in range(4)})
        for number in range(3):
            write_dicom(self.root / f"ward/{number}.dcm", phantom(4 + number).image, PatientID=f"MRN{number // 2}")
            save(self.root / f"ward/{number}_mask.png", phantom(4 + number).mask)
        save(self.root / "later/new.png", phantom(8).image)
        (self.root / "given.csv").write_text(DECISIONS)
        (self.root / "more.csv").write_text(DECISIONS.replace("002", "000").replace("003", "copy"))
        for route, (train, test) in LEAKS.items():
            (self.root / f"{route}.csv").write_text(f"image,split\n{train},train\n2.dcm,train\n{test},test\n")
        self.call("audit", [self.root / "open", self.root / "ward"], decisions=self.root / "given.csv")
        self.call("split", "main", ratios="60/20/20")
        self.call("prior", "main")
        self.call("export", "csv", split="main", out=self.root / "first")
        shutil.rmtree(self.root / "first")

    def call(self, command, *arguments, **options):
        return getattr(busdata, command)(*arguments, manifests=self.manifests, **options)

    def command(self, name):
        arguments, options = {
            "ingest": ([self.root / "later"], {}),
            "audit": ([self.root / "later"], {"decisions": self.root / "more.csv"}),
            "split": (["main"], {"folds": 2, "force": True}),
            "leaks": ([self.root / "copy.csv"], {"fix": "fixed"}),
            "prior": (["main"], {"threshold": 0.6}),
            "export": (["monai"], {"split": "main", "out": self.root / "out"}),
        }.get(name, ([], {}))
        return lambda: self.call(name, *arguments, **options) is not None

    def is_clean(self, route):
        return self.call("leaks", self.root / f"{route}.csv").clean

    def contents(self):
        """By name, all files and all hidden folders."""
        paths = {path.relative_to(self.root).as_posix(): path for path in self.root.rglob("*")}
        return {
            name: path.is_file() and path.read_bytes()
            for name, path in paths.items()
            if not name.startswith(UNCOMPARED) and (path.is_file() or path.name.startswith("."))
        }

    def reset(self):
        shutil.rmtree(self.root, ignore_errors=True)
        shutil.copytree(self.root.with_name("pristine"), self.root)
