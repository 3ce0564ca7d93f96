"""`export --format prometheus`, checked by the real promtool, and `top --json`."""

import json
import os
import re
import shutil
import stat
import subprocess
from pathlib import Path

import pytest
from browser.traces import GIB, KIB, MIB, PINNED
from harness import GPUHEAP, SOURCE, gpuheap, missing, query, run
from system.accounting import traced
from system.reports import SECOND, Trace, summary
from system.test_running_program import LEAK, serving


def promtool(*arguments, **options):
    if not shutil.which("promtool"):
        missing("promtool")
    return run("promtool", *arguments, **options)


def parse(text):
    """Each metric's values, by the text of their labels."""
    metrics = {}
    for name, labels, value in re.findall(r"^gpuheap_(\w+)\{(.*)\} (\d+)$", text, re.M):
        assert labels not in metrics.setdefault(name, {})
        metrics[name][labels] = int(value)
    return metrics


def exported(path="trace.sqlite"):
    text = gpuheap("export", path, "--format=prometheus").stdout
    promtool("check", "metrics", input=text)
    return parse(text)


def by_site(metric):
    return {re.search(r'site="(.*)"', labels)[1]: value for labels, value in metric.items()}


def values(metrics, *names):
    return [list(metrics[name].values()) for name in names]


def test_each_device_has_its_figures():
    trace = Trace(devices=2)
    site = trace.site("solve", 10)
    trace.temporary(GIB, site)
    trace.alloc(GIB, site)
    trace.temporary(4 * MIB, site)
    trace.alloc(2 * MIB, site, device=1)
    trace.event(7, 16 * GIB, site, device=1)
    metrics = exported(trace.write(lost=5))
    assert values(metrics, "live_bytes", "reserved_bytes", "peak_live_bytes") == [
        [GIB, 2 * MIB],
        [GIB + 4 * MIB, 2 * MIB],
        [GIB + 4 * MIB, 2 * MIB],
    ]
    counters = ["allocations_total", "cache_hits_total", "allocation_failures_total"]
    assert values(metrics, *counters, "lost_events") == [[3, 1], [1, 0], [0, 1], [5]]
    assert [re.search(r'device="(\d)"', labels)[1] for labels in metrics["live_bytes"]] == list(
        "01"
    )


def test_a_line_is_one_site_for_as_long_as_it_holds_memory():
    trace = Trace()
    for caller in 20, 21:
        trace.alloc(MIB, trace.stack(("solve", 10), ("main", caller)))
    trace.temporary(GIB, trace.site("done", 30))
    trace.alloc(4 * MIB, trace.site("stage", 40), memory=PINNED)
    metrics = exported(trace.write())
    assert by_site(metrics["site_live_bytes"]) == {"solve at app.cu:10": 2 * MIB}
    assert values(metrics, "live_bytes", "pinned_bytes") == [[2 * MIB], [4 * MIB]]
    assert all('uuid="GPU-' in labels for labels in metrics["live_bytes"])
    sites = json.loads(gpuheap("top", "trace.sqlite", "--json").stdout)["sites"]
    assert [site["blocks"] for site in sites if site["function"] == "solve"] == [2]


def test_spilled_bytes_are_no_failures():
    traced("spill", "shared", "--spill=1G", "--memory-limit=64M")
    names = ["spilled_bytes", "live_bytes", "capacity_bytes", "allocation_failures_total"]
    assert values(exported(), *names) == [[32 * MIB], [96 * MIB], [64 * MIB], [0]]


def test_labels_are_escaped_and_no_series_comes_twice():
    trace = Trace(program='a"b\\c\nd', rank="3")
    trace.alloc(MIB, trace.site('f"} 1\ngpuheap_running{x="\\', 1, file=b"/src/\xff.cu"))
    trace.alloc(MIB, trace.site("same", 5, file="/one/util.cu"))
    trace.alloc(MIB, trace.site("same", 5, file="/two/util.cu"))
    metrics = exported(trace.write())
    assert list(metrics["running"]) == ['pid="100",program="a\\"b\\\\c\ufffdd",rank="3"']
    assert sorted(metrics["site_live_bytes"].values()) == [MIB, 2 * MIB]


@pytest.mark.parametrize("max_bytes", [0, MIB])
def test_sites_are_few_and_include_a_small_one_that_grows(max_bytes):
    trace = Trace()
    for number in range(200):
        trace.alloc((2 + number) * 64 * KIB, trace.site("load", number + 1))
    slow, busy, ring = trace.site("slow", 500), trace.site("busy", 600), trace.site("ring", 700)
    recent = []
    for second in range(1200):
        trace.at(second * SECOND).alloc(100, slow)
        recent.append(trace.alloc(512, ring))
        if len(recent) > 200:
            trace.free(recent.pop(0), ring)
        for _ in range(15):
            trace.temporary(GIB, busy)
    metrics = exported(trace.write(max_bytes=max_bytes))
    assert bool(summary("trace.sqlite")["processes"][0]["folded_until_ns"]) == bool(max_bytes)
    growth = by_site(metrics["site_growth_bytes_per_second"])
    assert growth.pop("slow at app.cu:500") == pytest.approx(100, abs=2)
    assert growth == {f"load at app.cu:{line}": 0 for line in range(191, 201)}
    assert values(metrics, "allocations_total") == [[200 + 1200 * 17]]


def test_the_file_is_replaced_and_a_link_is_followed():
    trace = Trace()
    trace.alloc(MIB, trace.site("f", 1))
    Path("real.prom").write_text("old")
    Path("link.prom").symlink_to("real.prom")
    with open("real.prom") as reader:
        gpuheap("export", trace.write(), "--format=prometheus", "-o", "link.prom", umask=0o022)
        assert reader.read() == "old"
    assert values(parse(Path("real.prom").read_text()), "live_bytes") == [[MIB]]
    assert Path("real.prom").stat().st_mode & stat.S_IROTH
    assert sorted(os.listdir()) == ["link.prom", "real.prom", "trace.sqlite"]


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("--format=prometheus --follow", 2, "name it with -o"),
        ("--format=rmm --follow -o x", 2, "only to prometheus"),
        ("--format=prometheus --interval=0 -o x", 2, "10ms or more"),
        ("--format=prometheus -o trace.sqlite", 1, "would be lost"),
        ("--format=prometheus -o absent/x.prom", 1, "absent"),
    ],
)
def test_mistakes_are_named(arguments, status, words):
    assert words in gpuheap("export", Trace().write(), *arguments.split(), status=status).stderr


def test_both_followers_keep_up_and_read_only_what_is_new():
    export = [GPUHEAP, "export", "trace.sqlite", "--format=prometheus", "--follow", "-o", "m.prom"]
    top = [GPUHEAP, "top", "trace.sqlite", "--json", "--interval=20ms"]
    looks = []
    with (
        serving() as server,
        subprocess.Popen([*export, "--interval=20ms"]) as exporter,
        subprocess.Popen(top, stdout=subprocess.PIPE) as follower,
    ):
        for line in follower.stdout:
            looks.append(json.loads(line))
            if Path("m.prom").exists() and len({look["time_ns"] for look in looks}) > 2:
                assert len(parse(Path("m.prom").read_text())["live_bytes"]) == 1
                server.kill()
    assert (exporter.returncode, follower.returncode) == (0, 0)
    assert [(sum(look["events_read"] for look in looks),)] == query("SELECT count(*) FROM events")
    assert looks[0]["ended"] == "running" != looks[-1]["ended"]

    # No rate is taken over less than 10 ms.
    rates = [site["allocations_per_second"] or 0 for look in looks for site in look["sites"]]
    assert 0 < max(rates) <= looks[-1]["devices"][0]["allocations"] * 100

    metrics = parse(Path("m.prom").read_text())
    ((leaked,),) = query("SELECT sum(bytes) FROM allocations WHERE bytes = 1024")
    assert by_site(metrics["site_live_bytes"])[f"main at report_server.c:{LEAK}"] == leaked
    assert values(metrics, "running", "live_bytes") == [
        [0],
        [looks[-1]["devices"][0]["live_bytes"]],
    ]


def test_top_gives_no_rate_when_no_time_has_passed():
    trace = Trace(tick=0)
    for _ in range(100):
        trace.temporary(MIB, trace.site("f", 1))
    look = json.loads(gpuheap("top", trace.write(), "--json").stdout)
    assert [(s["allocations"], s["allocations_per_second"]) for s in look["sites"]] == [(100, None)]
    assert re.search(r"0 B +0 +f at", gpuheap("top", "trace.sqlite").stdout)


def test_the_documented_alert_fires_on_growth_alone():
    page = (SOURCE / "docs/production.md").read_text()
    Path("rules.yml").write_text(re.search(r"```yaml\n(groups:.*?)```", page, re.S)[1])
    series = [
        {"series": f'gpuheap_site_live_bytes{{site="{site}"}}', "values": points}
        for site, points in [("leak", "0+10000000x180"), ("cache", "0+1000000000x3 3000000000x176")]
    ]
    fired = [{"labels": 'ALERTS{alertname="GpuMemoryGrows",alertstate="firing",site="leak"}'}]
    check = {"expr": "ALERTS", "eval_time": "3h", "exp_samples": [fired[0] | {"value": 1}]}
    early = {"expr": 'ALERTS{alertstate="firing"}', "eval_time": "65m", "exp_samples": []}
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [check, early]}
    Path("test.yml").write_text(json.dumps({"rule_files": ["rules.yml"], "tests": [test]}))
    promtool("test", "rules", "test.yml")


def test_the_page_lists_every_metric():
    traced("spill", "shared", "--spill=1G", "--memory-limit=64M")
    page = (SOURCE / "docs/production.md").read_text()
    assert set(re.findall(r"^\| `gpuheap_(\w+)`", page, re.M)) == set(exported())
