"""A monitor that is left alone: what it prints and when, its log, its ends, and its report."""

import json
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

import rfibench
from rfibench.monitor import tally
from rfibench.monitor.lines import EventLine
from tests.monitor.field import WINDOW, at, classify, noise, sweep, tone

RATE, COUNT = 4e6, 100 * WINDOW
STREAM = ("classify", "-", "--format", "cf32_le", "--sample-rate", RATE, "--out", "log", "--jsonl")


@pytest.fixture(scope="module")
def jammed():
    """A sweep that starts in window 50 and does not stop."""
    return (noise(COUNT) + at(sweep(COUNT, RATE, 2e6, 12e-6), 10, 50)).astype(np.complex64)


def logged():
    return [json.loads(line) for line in Path("log/events.jsonl").read_text().splitlines()]


def read_until(process, **wanted):
    return next(line for line in map(json.loads, process.stdout) if wanted.items() <= line.items())


def started(cli, x):
    process = cli.start(*STREAM, stdin=subprocess.PIPE, text=False)
    read_until(process, state="waiting")
    process.stdin.write(x.tobytes())
    process.stdin.flush()
    return process


def test_a_stream_is_loud_at_once_outlives_a_kill_and_ends_cleanly(cli, jammed):
    with started(cli, jammed) as process:
        start = read_until(process, type="start")
        assert (start["labels"], start["start_s"], start["end_s"]) == (["chirp"], 50 * WINDOW / RATE, None)
        assert read_until(process, state="stalled")["incident"]["end_s"] == COUNT / RATE
        process.kill()
    with Path("log/events.jsonl").open("a") as log:
        log.write('{"type": "status", "sta')
    assert rfibench.report_incidents("log", "killed.html") == 1
    with started(cli, jammed) as process:
        read_until(process, type="start")
        process.send_signal(signal.SIGTERM)
        assert read_until(process, type="end")["end_s"] == COUNT / RATE
        assert process.wait() == 0
    lines = [line for line in logged() if line["type"] != "status"]
    assert [line["type"] for line in lines] == ["start", "event", "end"] * 2
    assert [(line["end_s"], line["interrupted"]) for line in lines[2::3]] == [
        (COUNT / RATE, True),
        (COUNT / RATE, False),
    ]
    assert (logged()[-1]["state"], len(Path("log/events.csv").read_text().splitlines())) == ("stopped", 3)
    assert "2 incidents" in Path("log/report.html").read_text()
    np.save("x", jammed)
    assert "another recording" in cli.refusal("classify", "x.npy", "--sample-rate", RATE, "--out", "log")


@pytest.mark.parametrize("end", ["SIGHUP", "closed pipe"])
def test_a_stream_that_loses_its_terminal_or_its_reader_finishes(cli, jammed, end):
    with started(cli, jammed) as process:
        read_until(process, type="start")
        if end == "SIGHUP":
            process.send_signal(signal.SIGHUP)
        else:
            process.stdout.close()
        assert process.wait() == 0
        assert b"Traceback" not in process.stderr.read()
    assert [line["type"] for line in logged() if line["type"] != "status"] == ["start", "event", "end"]
    assert json.loads(Path("log/classification.json").read_text())["incidents"][0]["labels"] == ["chirp"]


def test_past_its_limit_a_result_counts_events_and_the_log_and_the_table_hold_all(monkeypatch):
    monkeypatch.setattr(tally, "MOST_EVENTS", 3)
    x = noise(COUNT) + at(tone(COUNT, RATE, 3e5), 10) * (np.arange(COUNT) // (10 * WINDOW) % 2)
    lines = []
    found = classify(x, RATE, out="log", hold=0, on_line=lines.append)
    assert (len(found.events), found.events_left_out, len(found.incidents)) == (3, 2, 3)
    assert [line["type"] for line in logged()] == [line.type for line in lines] == ["start", "event", "end"] * 5
    assert len(Path("log/events.csv").read_text().splitlines()) == 1 + sum(
        isinstance(line, EventLine) for line in lines
    )


def test_a_report_joins_folders_from_a_time_on_and_keeps_other_files(cli, jammed):
    for folder, day in (("north/log", 1), ("<b>south/log", 3)):
        classify(jammed, RATE, out=folder, start_time=f"2026-05-0{day}T12:00:00")
    assert "2 incidents" in cli("report", "north/log", "<b>south/log", "--out", "all.html").stdout
    page = Path("all.html").read_text()
    assert ("&lt;b&gt;south/log" in page, "<b>" in page, "every 12 µs" in page, page.count("<img")) == (
        True,
        False,
        True,
        3,
    )
    assert rfibench.report_incidents(["north/log", "<b>south/log"], "all.html", since="2026-05-02") == 1
    Path("mine.html").write_text("mine")
    assert "already exists" in cli.refusal("report", "north/log", "--out", "mine.html")
    assert "holds no events.jsonl" in cli.refusal("report", "north", "--out", "x.html")
    Path("north/log/events.jsonl").unlink()  # as the first release left it
    assert rfibench.report_incidents("north/log", "old.html") == 1
    Path("mine").mkdir()
    Path("mine/events.jsonl").write_text('{"mine": 1}\n')
    assert "holds other files" in cli.refusal("classify", "x.npy", "--sample-rate", RATE, "--out", "mine")
