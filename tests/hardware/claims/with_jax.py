"""A compiled function, and JAX's profiler around it. Every run must print the same."""

import gzip
import sys
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp

if jax.default_backend() != "gpu":
    print("no GPU")
    sys.exit()

square = jax.jit(lambda matrix: (matrix @ matrix).max())
matrix = (jnp.arange(512 * 512) % 7).reshape(512, 512).astype(jnp.float32)
print(float(square(matrix)))

with tempfile.TemporaryDirectory() as folder:
    with jax.profiler.trace(folder), jax.profiler.TraceAnnotation("annotated by the check"):
        square(matrix).block_until_ready()
    profile = b"".join(gzip.decompress(path.read_bytes()) for path in Path(folder).rglob("*.gz"))
print("GPU events", b"/device:GPU" in profile, "annotation", b"annotated by the check" in profile)
