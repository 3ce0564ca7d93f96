"""The marker `gpu_budget`, which fails a test that holds too much device memory."""

from collections.abc import Generator

import pytest

from gpuheap import _budget, _library
from gpuheap._trace import TraceError

MARKER = "gpu_budget"


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        f"{MARKER}(size): fail if the test holds more than this on one GPU, such as '1.5G';"
        " needs `gpuheap run`",
    )


def _size_of(marker: pytest.Mark) -> int:
    sizes = [*marker.args, *marker.kwargs.values()]
    if len(sizes) != 1 or set(marker.kwargs) - {"size"}:
        raise ValueError("it takes one size, such as '1.5G'")
    return _budget.parse_size(sizes[0])


def _excess(peak: _budget.Peak, budget: int) -> str:
    size = _budget.format_size
    heading = (
        f"the test held {size(peak.size)} on GPU {peak.device}, which is"
        f" {size(peak.size - budget)} over its budget of {size(budget)}. At that moment:"
    )
    return "\n".join([heading, *(f"  {size(held):>12}  {line}" for line, held in peak.lines)])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, object]:
    marker = item.get_closest_marker(MARKER)
    if not marker:
        return (yield)
    try:
        budget = _size_of(marker)
    except ValueError as error:
        raise pytest.fail.Exception(f"{MARKER}: {error}", pytrace=False) from None
    if not _library.optional(f"{MARKER} is not checked", stacklevel=2):
        return (yield)

    start = _budget.last_event()
    result = yield
    try:
        peak = _budget.peak_after(start)
    except TraceError as error:
        raise pytest.fail.Exception(f"{MARKER} cannot be checked, as {error}", False) from None
    if peak.size > budget:
        pytest.fail(_excess(peak, budget), pytrace=False)
    return result
