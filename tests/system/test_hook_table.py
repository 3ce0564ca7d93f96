"""The table of hooks against NVIDIA's own list of the driver's entry points."""

import re
import sys
import zipfile
from pathlib import Path

import pytest
from harness import BUILD, SOURCE, configured, run

WHEEL = "nvidia-cuda-runtime"

# Calls that take a stream and neither queue work on it nor begin a capture.
HARMLESS = re.compile(
    r"Stream(Get\w+|SetAttribute|CopyAttributes|IsCapturing|Query|UpdateCaptureDependencies"
    r"|EndCaptureToCig)$"
)


def arity(parameters):
    return 0 if parameters.strip() == "void" else parameters.count(",") + 1


def table_version():
    table = (SOURCE / "src/hooks/table.h").read_text()
    return int(re.search(r"HOOK_TABLE_VERSION (\d+)", table)[1])


def table_rows():
    flags = [*configured("CUDA_CPPFLAGS"), f"-I{SOURCE}/src", "-D_GNU_SOURCE"]
    source = '#include "hooks/table.h"\nHOOK_TABLE'
    text = run("cc", "-E", "-P", *flags, "-x", "c", "-", input=source).stdout
    rows = re.findall(r"ROW\((\w+), (\w+), (\w+), (\d+), (\d+), \(([^)]*)\)", text)
    assert len(rows) > 200
    return [
        (symbol, name, twin in ("1", "true"), int(since), int(until), arity(parameters))
        for symbol, name, twin, since, until, parameters in rows
    ]


def download_headers(requirement, folder):
    """cudaTypedefs.h and cuda.h, as text."""
    if not list(folder.glob("*.whl")):
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
        run(*pip, "--dest", folder, requirement)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        return [
            wheel.read(next(path for path in wheel.namelist() if path.endswith(name))).decode()
            for name in ("/cudaTypedefs.h", "/cuda.h")
        ]


def disagreements(typedefs, declarations):
    forms, twins = {}, set()
    pattern = r"PFN_cu(\w+?)_v(\d+)(_pt..)?\)\s*\(([^)]*)\)"
    for name, version, tail, parameters in re.findall(pattern, typedefs):
        # Per-thread twins came with CUDA 7, and are no new form of an older call.
        if not (tail and version == "7000"):
            forms.setdefault(name, {})[int(version)] = parameters
        if tail:
            twins.add(name)
    rows = table_rows()
    for symbol, name, twin, since, until, count in rows:
        if since not in forms.get(name, {}) or arity(forms[name][since]) != count:
            yield f"cu{symbol} has other parameters, or another first version"
        elif until != min((v for v in forms[name] if v > since), default=0):
            yield f"cu{symbol} has another last version"
        elif until and not any(row[1] == name and row[3] == until for row in rows):
            yield f"cu{name} has a form of {until} with no hook"
        if not twin and not re.search(rf"\bcu{symbol}\b", declarations):
            yield f"cu{symbol} is not declared"
    hooked = {name for _, name, *_ in rows}
    for name in hooked & twins - {name for _, name, twin, *_ in rows if twin}:
        yield f"cu{name} has no hook for the per-thread stream"
    for name, versions in forms.items():
        queues = re.match(r"Memcpy|Memset|Launch", name) or any(
            re.search(r"\bCUstream \w", parameters) for parameters in versions.values()
        )
        if queues and name not in hooked and not HARMLESS.match(name):
            yield f"cu{name} may queue work, and has no hook"


def test_the_table_agrees_with_the_headers_that_it_names():
    release = f"{table_version() // 1000}.{table_version() % 1000 // 10}"
    headers = download_headers(f"{WHEEL}=={release}.*", BUILD / f"headers-{release}")
    assert list(disagreements(*headers)) == []


@pytest.mark.long
def test_the_table_agrees_with_the_newest_headers_on_pypi():
    assert list(disagreements(*download_headers(WHEEL, Path("newest")))) == []
