"""Allocates from many kinds of Python frame, and prints what `traceback` saw at each, by size.

Usage: frames_client.py LIBRARY [CASE...]. It runs on any Python 3 and needs no package.
"""

import asyncio
import atexit
import ctypes as ct
import itertools
import json
import os
import sys
import threading
import traceback

library = ct.CDLL(sys.argv[1])  # its calls release the GIL
sizes = itertools.count(1)
seen = {}
cases = {}


def stack():
    return [(f.name, f.filename, f.lineno) for f in traceback.extract_stack(sys._getframe(1))][::-1]


def take_block():
    size, block, call = next(sizes), ct.byref(ct.c_void_p()), library.gpuheap_alloc_device
    seen[size], status = stack(), call(block, ct.c_size_t(size))  # the allocating line
    assert status == 0
    return 0


def case(function):
    cases[function.__name__] = function
    return function


@case
def plain():
    # Often enough for the interpreter to specialise the calls.
    for _ in range(70):
        take_block()
        take_block()
    max(
        take_block(),
        1,
        take_block(),
    )
    [take_block() for _ in range(2)]
    (lambda: take_block())()


@case
def objects():
    class Tensor:
        def __init__(self):
            take_block()

        def __getitem__(self, index):
            take_block()

        @property
        def data(self):
            take_block()

        def __del__(self):
            take_block()

    for _ in range(70):
        tensor = Tensor()
        _ = tensor[0], tensor.data


@case
def generators():
    def inner():
        try:
            yield take_block()
            yield take_block()
        finally:
            take_block()

    def outer():
        yield from inner()

    async def task():
        await asyncio.sleep(0)
        take_block()

    async def tasks():
        await asyncio.gather(task(), task())

    list(outer())
    for _ in outer():
        break
    asyncio.run(tasks())


@case
def callback():
    def compare(_key, _element):
        return take_block()

    def search():
        function = ct.CFUNCTYPE(ct.c_int, ct.c_void_p, ct.c_void_p)(compare)
        ct.CDLL(None).bsearch(None, None, ct.c_size_t(1), ct.c_size_t(1), function)

    search()


@case
def recompiled():
    # Each round's objects take the addresses of the last round's.
    for n in range(60):
        source = f"def f{n % 2}():\n pass{chr(10) * (1 + n // 2 % 3)} take_block()\nf{n % 2}()"
        scope = {"take_block": take_block}
        exec(compile(source, f"generated{n // 6 % 2}.py", "exec"), scope)
        scope.clear()


@case
def long_and_foreign():
    for name in ("gr\u00f6\u00dfe", "\u5f20\u91cf", "\U00020000"):
        source = f"def {name}():" + "\n" * 700 + " for _ in 1, 2:" + "\n  x = 1" * 400
        exec(
            compile(f"{source}\n  take_block()\n{name}()", f"<b>'{name}.py", "exec"), {**globals()}
        )


@case
def threads():
    workers = [threading.Thread(target=plain) for _ in range(3)]
    for worker in workers:
        worker.start()
    objects()
    for worker in workers:
        worker.join()


@case
def traced():
    def tracer(_frame, _event, _argument):
        return tracer

    sys.settrace(tracer)
    objects()
    sys.settrace(None)


@case
def deep(depth=700):
    return deep(depth - 1) if depth else take_block()


@case
def forked():
    take_block()
    if os.fork():
        os.wait()
        sys.exit()
    (inherited,) = seen  # a trace that starts late has this as allocated by its start
    seen[inherited], _ = stack(), library.gpuheap_record_start()
    plain()


@case
def foreign_thread():
    thread, libc, block = ct.c_ulong(), ct.CDLL(None), ct.c_void_p()
    assert library.gpuheap_alloc_device(ct.byref(block), ct.c_size_t(8)) == 0
    libc.pthread_create(ct.byref(thread), None, library.gpuheap_free_device, block)
    libc.pthread_join(thread, None)


@case
def shutdown():
    def churn(churning):
        block = ct.c_void_p()
        while not library.gpuheap_alloc_device(ct.byref(block), ct.c_size_t(1 << 20)):
            library.gpuheap_free_device(block)
            churning.set()

    take_block()
    for _ in range(4):
        churning = threading.Event()
        threading.Thread(target=churn, args=[churning], daemon=True).start()
        churning.wait()
    atexit.register(take_block)


atexit.register(lambda: print(json.dumps({"pid": os.getpid(), "stacks": seen})))
for name in sys.argv[2:]:
    cases[name]()
