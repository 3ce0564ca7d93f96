"""The allocators that take part, and running them on one device."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from results import Figure

Figures = dict[str, Figure]


@dataclass(eq=False)
class Allocator:
    name: str
    argument: str  # of allocators.c
    env: dict[str, str] = field(default_factory=dict)


class Contest:
    def __init__(self, build: Path, rounds: int, quick: bool) -> None:
        self.build, self.rounds, self.quick = build, rounds, quick
        self.library = build / ".libs/libgpuheap.so"
        self.command = build / "gpuheap"
        self.folder = tempfile.TemporaryDirectory(prefix="bench-", dir=build)
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("GPUHEAP_")}
        self.device = ""
        self.simulated = False
        self.workloads: list[Path] = []
        self.peers: list[Allocator] = []
        self.plain = Allocator("no cache", "plain")
        self.async_default = Allocator("cudaMallocAsync", "async")
        self.async_raised = Allocator("cudaMallocAsync, threshold raised", "async-raised")
        self.linked = {
            pool: Allocator(f"gpuheap {pool}", self.peer_path("gpuheap"), {"GPUHEAP_POOL": pool})
            for pool in self.pools()
        }

    def pools(self) -> list[str]:
        command = [self.command, "replay", "--json", "-"]
        result = json.loads(subprocess.check_output(command, input=b"Action,Pointer,Size"))
        return [each["pool"] for each in result["pools"] if each["pool"] != "off"]

    def peer_path(self, name: str) -> str:
        return str(self.build / f"tests/bench/peers/{name}.so")

    def hooked(self, name: str, **options: str) -> Allocator:
        env = {f"GPUHEAP_{key.upper()}": value for key, value in options.items()}
        preload = {"LD_PRELOAD": self.library.name, "GPUHEAP_RECORD": "0"}
        return Allocator(f"cudaMalloc, hooked{name}", "plain", preload | env)

    def automatic(self, name: str = "", **options: str) -> Allocator:
        return self.hooked(f", `--free auto`{name}", free="auto", **options)

    def rival(self) -> Allocator:
        """RMM, which the targets name; or CUB where RMM has been left out."""
        return next((each for each in self.peers if each.name.startswith("RMM")), self.peers[0])

    def choose_device(self, toolkit_libraries: Path | None) -> None:
        """A real GPU if the toolkit's runtime finds one, and otherwise the simulated device."""
        given = os.environ.get("LD_LIBRARY_PATH")
        simulator = self.build / "src/sim/.libs"
        for folder in [toolkit_libraries, simulator] if toolkit_libraries else [simulator]:
            folders = [folder, self.library.parent, *([given] if given else [])]
            self.env["LD_LIBRARY_PATH"] = ":".join(map(str, folders))
            try:
                self.device = self.run(self.plain, "about")["device"]
                self.simulated = self.device == "Simulated GPU"
                return
            except subprocess.CalledProcessError:
                if folder == simulator:
                    raise

    def add_peer(self, name: str, library: str, variant: str = "", **env: str) -> None:
        allocator = Allocator(name, self.peer_path(library), env)
        allocator.name += f" {self.run(allocator, 'about')['version']}{variant}"
        self.peers.append(allocator)

    def run(self, allocator: Allocator, *case: object, sim: str = "cost=none") -> dict[str, str]:
        with tempfile.TemporaryDirectory(dir=self.folder.name) as folder:
            result = subprocess.run(
                [self.build / "tests/bench/allocators.shared", allocator.argument, *map(str, case)],
                env=self.env | {"GPUHEAP_SIM": sim} | allocator.env,
                cwd=folder,
                capture_output=True,
                text=True,
                check=True,
            )
        # gpuheap speaks only when it falls back or steps aside, and the figure would be another's.
        if "gpuheap: " in result.stderr:
            raise subprocess.CalledProcessError(0, result.args, stderr=result.stderr)
        return dict(line.split(" ", 1) for line in result.stdout.splitlines())

    def measure(
        self, allocators: list[Allocator], *case: object, rounds: int = 0, sim: str = "cost=none"
    ) -> dict[Allocator, Figures]:
        """Each round starts a process for every allocator in turn, so all see the same noise."""
        results: dict[Allocator, Figures] = {allocator: {} for allocator in allocators}
        for _ in range(min(rounds or self.rounds, self.rounds)):
            for allocator in allocators:
                for name, value in self.run(allocator, *case, sim=sim).items():
                    results[allocator].setdefault(name, Figure([])).values.append(float(value))
        return results
