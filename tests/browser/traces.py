"""Makes traces with any events, names and times, through the store that makes real ones."""

import struct
import subprocess
from dataclasses import dataclass

from harness import BUILD

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
MS = 1_000_000

# The numbers of src/format/event.h and src/format/spool.h.
ALLOC, FREE, LOCK, UNLOCK, GC, EVAL, OOM, DRIVER_ALLOC, DRIVER_FREE, BAD_FREE = range(1, 11)
COPY, SAMPLE = 11, 12
DEVICE, PINNED, MANAGED, PITCHED, ARRAY, ASYNC, VIRTUAL = range(7)
EXPLICIT, FOR_OOM, DOUBLE, DEVICE_PTR = 1, 2, 7, 10
KERNEL, MEMCPY = 3, 4
STACK, EVENT, META, DEVICES, ACTIVITY, RANGE, GAP = 0, 1, 2, 3, 6, 8, 9

LIBRARY_FRAMES = [("cudaMalloc", "", 0, "/usr/lib/libcudart.so.13")]
CONTEXT_BYTES = 300 * MIB


def texts(*values):
    return b"".join((v if isinstance(v, bytes) else str(v).encode()) + b"\0" for v in values)


@dataclass
class Block:
    id: int
    bytes: int
    size: int
    reservation: int
    device: int
    memory: int
    held: bool = True
    locked: bool = False


class Trace:
    """A program with a simple caching pool. Each event takes `tick` nanoseconds."""

    def __init__(self, tick=1000, capacity=8 * GIB, devices=1, **meta):
        self.records, self.stacks, self.cache, self.reserved = [], {}, {}, {}
        self.id = self.now = 0
        self.thread = 1
        self.tick, self.capacity = tick, capacity
        self.meta = {
            "program": "app",
            "command": "./app",
            "host": "node",
            "pid": 100,
            "start_unix_ns": 4 * 10**18,
            "ended": "exit 0",
        } | meta
        for device in range(devices):
            uuid = bytes([device + 1] * 16)
            self.record(DEVICES, struct.pack("Q16si100s", capacity, uuid, device, b"Test GPU"))

    def record(self, kind, payload):
        self.records.append(struct.pack("II", len(payload) + 8, kind) + payload)

    def stack(self, *frames, file="/src/app.cu"):
        """Frames are (function, line) from the innermost; library frames go inside them."""
        if frames not in self.stacks:
            self.stacks[frames] = len(self.stacks) + 1
            own = [(function, file, line, "/bin/app") for function, line in frames]
            fields = [field for frame in LIBRARY_FRAMES + own for field in frame]
            self.record(STACK, texts(self.stacks[frames], *fields))
        return self.stacks[frames]

    def site(self, function, line, **options):
        return self.stack((function, line), ("main", 900), **options)

    def event(
        self,
        kind,
        size=0,
        stack=0,
        ref=0,
        detail=0,
        device=0,
        memory=0,
        reason=0,
        flags=0,
        address=4096,
    ):
        self.id += 1
        self.now += self.tick
        numbers = (self.id, self.now, address, size, ref, detail, 0, self.thread, stack, device)
        self.record(EVENT, struct.pack("7QIIi4B", *numbers, kind, memory, reason, flags))
        return self.id

    def alloc(self, size, stack, device=0, memory=DEVICE):
        where = {"device": device, "memory": memory}
        step = 2 * MIB if size >= MIB else 512
        rounded = -(-size // step) * step
        idle = self.cache.get((device, memory, rounded))
        hit = bool(idle)
        if not hit:
            self.reserved[device] = self.reserved.get(device, 0) + rounded * (memory != PINNED)
        held = idle.pop() if hit else self.event(DRIVER_ALLOC, rounded, stack, 0, 40000, **where)
        number = self.event(
            ALLOC, size, stack, held, rounded, flags=hit, address=held << 12, **where
        )
        return Block(number, size, rounded, held, device, memory)

    def change(self, kind, block, stack, **fields):
        fields["address"] = block.reservation << 12
        self.event(kind, block.bytes, stack, block.id, 0, block.device, block.memory, **fields)
        if not block.held and not block.locked:
            key = (block.device, block.memory, block.size)
            self.cache.setdefault(key, []).append(block.reservation)

    def free(self, block, stack=0):
        block.held = False
        self.change(FREE, block, stack, flags=2 * block.locked)

    def lock(self, block, stack):
        block.locked = True
        self.change(LOCK, block, stack, reason=EXPLICIT)

    def unlock(self, block, stack):
        block.locked = False
        self.change(UNLOCK, block, stack, reason=EXPLICIT)

    def gc(self, stack, reason=EXPLICIT):
        released = []
        for (device, memory, size), idle in self.cache.items():
            self.reserved[device] -= size * len(idle) * (memory != PINNED)
            for reservation in idle:
                self.event(DRIVER_FREE, size, stack, reservation, 0, device, memory)
                released.append(size)
        self.cache.clear()
        self.event(GC, sum(released), stack, 0, len(released), reason=reason)

    def sample(self, device=0):
        used = self.reserved.get(device, 0) + CONTEXT_BYTES
        self.event(SAMPLE, used, detail=self.capacity, device=device)

    def run_out(self, size, stack):
        self.gc(stack, FOR_OOM)
        self.event(
            OOM, size, stack, self.capacity, self.capacity - self.reserved[0] - CONTEXT_BYTES
        )

    def work(self, name, duration, kind=KERNEL, size=0):
        numbers = (self.now, self.now + duration, 0, size, len(self.records), 0, kind, 0)
        self.record(ACTIVITY, struct.pack("4QIiII", *numbers) + texts(name))
        self.now += duration

    def push(self, name):
        number = len(self.records)
        self.record(RANGE, struct.pack("QQII", number, self.now + 1, 1, 0) + texts(name))
        return number

    def pop(self, number):
        self.now += 1
        self.record(RANGE, struct.pack("QQII", number, self.now, 1, 2) + texts(""))

    def lose(self, count, duration):
        self.record(GAP, struct.pack("3Q", self.now, self.now + duration, count))
        self.id += count
        self.now += duration

    def write(self, path="trace.sqlite", max_bytes=0):
        for key, value in self.meta.items():
            self.record(META, texts(key, value))
        command = [BUILD / "tests/browser/write_trace", path, str(max_bytes)]
        subprocess.run(command, input=b"".join(self.records), check=True)
        return path


def busy_program(source="/src/app.cu", steps=40, **options):
    """One with something for every view: a leak at line 30, and a forgotten lock at line 50."""
    trace = Trace(tick=20000, devices=2, **options)

    def site(function, line):
        return trace.site(function, line, file=source)

    trace.sample()
    phase = trace.push("load")
    weights = [trace.alloc(100 * MIB + 4321, site("load_weights", 10)) for _ in range(4)]
    staging = trace.alloc(64 * MIB, site("stage", 12), memory=PINNED)
    image = trace.alloc(48 * MIB, site("load_image", 14), memory=PITCHED)
    mirror = trace.alloc(32 * MIB, site("mirror", 16), device=1)
    trace.work("HtoD", 9 * MS, MEMCPY, 64 * MIB)
    trace.pop(phase)
    phase = trace.push("train")
    for step in range(steps):
        inner = trace.push("step")
        layers = [
            trace.alloc(
                (30 + 20 * layer) * MIB,
                trace.stack(("activations", 20), (caller, 70 + layer), ("main", 900), file=source),
            )
            for layer, caller in enumerate(["encode", "decode"])
        ]
        trace.work("forward(float*)", 2 * MS)
        trace.alloc(3 * MIB, site("save_history", 30))
        if step == steps // 2:
            trace.free(trace.alloc(700 * MIB, site("checkpoint", 40)))
            trace.gc(site("checkpoint", 42))
        if step % 10 == 5:
            trace.lock(layers[0], site("export_pointer", 50))
            trace.event(EVAL, 30 * MIB, site("export_pointer", 50), 1, 5, reason=DEVICE_PTR)
        trace.work("backward(float*)", MS)
        for block in layers:
            trace.free(block, site("activations", 24))
        trace.pop(inner)
        trace.now += MS
    trace.pop(phase)
    for block in [*weights, staging, image, mirror]:
        trace.free(block, site("shut_down", 60))
    return trace
