"""info and report, on files of every form."""

import random
import re
import resource
import shutil
import subprocess

import pytest

from tests.support.programs import (
    GOLDEN,
    HOST_COMMAND,
    event_texts,
    events_in,
    peer_report,
    run,
    tsync,
    tsync_json,
)
from tests.support.scenes import SECOND, START, US
from tests.support.tracedat import PRINTK_AT, SYMBOLS, Trace


def busy(trace, count=3000):
    rng = random.Random(1)
    trace.names = {7: "seven", 8: "a b"}
    time = START
    for i in range(count):
        time += rng.choice([0, 1, 5 * US, 5 * US, SECOND])
        place = (rng.randrange(trace.cpus), time, rng.choice([0, 7, 8, 9]))
        if i % 4 == 0:
            trace.add(*place, "sched_switch", prev_comm="x", prev_pid=-i, prev_state=i % 4, next_comm="y" * 15)
        elif i % 4 == 1:
            trace.add(*place, "print", ip=SYMBOLS["schedule"] + 4, buf="m" * rng.randrange(200) + "\n")
        elif i % 4 == 2:
            trace.add(*place, "bprint", ip=SYMBOLS["vfs_read"], fmt=PRINTK_AT, buf=[i, 255])
        else:
            trace.add(*place, "function", ip=SYMBOLS["vfs_read"], parent_ip=i)
    return trace


FORMS = [
    {"version": 6},
    {"version": 6, "long_size": 4},
    {"version": 6, "big_endian": True},
    {"version": 6, "big_endian": True, "long_size": 4, "page_size": 16384},
    {"compression": "none"},
    {"compression": "zstd", "page_size": 65536},
    {"compression": "zlib"},
    {"compression": "zstd", "big_endian": True, "long_size": 4},
]


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_every_form_reads_as_in_trace_cmd(tmp_path, form):
    ours = event_texts(tsync("report", busy(Trace(**form)).write(tmp_path / "trace.dat")).stdout)
    plain = busy(Trace(**form | {"compression": "none"})).write(tmp_path / "plain.dat")
    assert len(ours) == 3000
    assert ours == event_texts(peer_report(plain, "-N"))


@pytest.mark.parametrize("version", [6, 7])
def test_named_instances_are_merged(tmp_path, version):
    trace = busy(Trace(version), 10)
    trace.add(1, START + 2, 7, "softirq_entry", instance="irqs", vec=3)
    path = trace.write(tmp_path / "trace.dat")
    assert event_texts(tsync("report", path).stdout) == event_texts(peer_report(path, "-N"))
    assert "host: irqs: " in tsync("report", path, "-e", "softirq_entry").stdout


def test_a_recording_of_format_one_opens_whole():
    assert event_texts(tsync("report", GOLDEN).stdout) == event_texts(peer_report(GOLDEN, "-N"))
    guest = tsync_json("info", GOLDEN / "trace-vm1.dat", GOLDEN / "trace.dat")["machines"][1]
    assert (guest["name"], guest["method"]) == ("vm1", "exit")
    assert 0 < guest["bound_ns"]["median"] < 50 * US


def test_losses_are_entries_ten_nanoseconds_before_the_next_record(tmp_path):
    trace = Trace()
    trace.names[7] = "seven"
    for second, lost in [(1, 0), (2, 11760), (3, None)]:
        if lost != 0:
            trace.lose(1, second * SECOND, lost)
        trace.add(1, second * SECOND, 7 if second == 2 else 0, "softirq_entry")
    path = trace.write(tmp_path / "trace.dat")
    lines = [" ".join(line.split()) for line in tsync("report", path).stdout.splitlines()]
    assert lines[1] == "host: seven-7 [001] ..... 1.999999990: missed_events: missed_events=11760"
    assert lines[3].endswith("2.999999990: missed_events: missed_events=UNKNOWN")
    assert "CPU:1 [11760 EVENTS DROPPED]" in peer_report(path)
    assert "over 11,760 in 2 gaps" in tsync("info", path).stdout


def test_a_file_with_no_events(tmp_path):
    path = Trace().write(tmp_path / "trace.dat")
    assert tsync("report", path).stdout == ""
    assert tsync_json("info", path)["machines"][0]["events"] == 0


def test_bare_cycles_say_so_and_take_a_rate(tmp_path):
    trace = Trace()
    trace.clock = "x86-tsc"
    trace.add(0, 5_000_000_000, 0, "softirq_entry")
    path = trace.write(tmp_path / "trace.dat")
    assert "--ts2secs" in tsync("report", path).stderr
    assert tsync_json("info", path)["unit"] == "cycles"
    for rate in ("2500000000", "2.5e9", "2.5GHz", "2500 MHz"):
        assert " 2.000000000: " in tsync("report", path, "--ts2secs", rate).stdout
    assert "2.596GHz" in tsync("report", path, "--ts2secs", "2.5", status=2).stderr


def test_what_is_unknown_costs_one_warning_and_no_events(tmp_path):
    trace = Trace()
    trace.option(0x4242, b"?")
    trace.option(0x4242, b"??")
    for i in range(3):
        trace.add(0, START + i, 0, "garbled", value=-5)
        trace.add(0, START + i, 0, "undescribed")
    result = tsync("report", trace.write(tmp_path / "trace.dat"))
    assert len(result.stderr.splitlines()) == 3
    assert result.stdout.count("value=-5") == result.stdout.count("unknown_999") == 3


@pytest.mark.parametrize("form", [{"version": 6}, {"compression": "none"}, {"compression": "zstd"}], ids=str)
def test_a_file_cut_short_gives_what_is_whole(tmp_path, form):
    path = busy(Trace(**form), 20000).write(tmp_path / "trace.dat")
    whole = event_texts(tsync("report", path).stdout)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 4 // 5])
    result = tsync("report", path, status=3)
    kept = event_texts(result.stdout)
    assert "cut short" in result.stderr
    assert len(whole) * 0.6 < len(kept) < len(whole)
    assert set(kept) <= set(whole)


def test_our_own_file_cut_short_keeps_its_sync(tmp_path):
    shutil.copytree(GOLDEN, tmp_path / "rec")
    guest = tmp_path / "rec/trace-vm1.dat"
    guest.write_bytes(guest.read_bytes()[:-100])
    checked = tsync_json("check", tmp_path / "rec", status=3)["guests"][0]
    assert checked["inside"] > 100 and checked["outside"] == 0


def test_damage_anywhere_is_an_error_or_a_warning_and_never_a_crash(tmp_path):
    sound = busy(Trace(), 200).write(tmp_path / "trace.dat").read_bytes()
    places = [at for at, byte in enumerate(sound) if byte or sound[at - 1]]
    rng = random.Random(1)
    for _ in range(300):
        damaged = bytearray(sound)
        for at in rng.sample(places, 8):
            damaged[at] = rng.choice([0, 255, 127, rng.randrange(256)])
        (tmp_path / "trace.dat").write_bytes(damaged)
        result = tsync("report", tmp_path / "trace.dat", status=None, timeout=20)
        assert result.returncode in (0, 1, 3) and "signal" not in result.stderr, result.stderr


def test_pages_past_four_gibibytes(tmp_path):
    trace = busy(Trace(), 100)
    trace.data_gap = 5 << 30  # a hole
    assert len(events_in(tsync("report", trace.write(tmp_path / "trace.dat")).stdout)) == 100


def test_512_cpus_need_few_descriptors(tmp_path):
    path = busy(Trace(compression="zlib", cpus=512), 5000).write(tmp_path / "trace.dat")
    result = tsync("report", path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
    events = events_in(result.stdout)
    assert len(events) == 5000
    assert [event[:2] for event in events] == sorted(event[:2] for event in events)


@pytest.mark.parametrize("long_size", [4, 8])
def test_stacks_end_at_their_count_their_record_or_a_terminator(tmp_path, long_size):
    trace = Trace(long_size=long_size)
    read, schedule = SYMBOLS["vfs_read"] + 1, SYMBOLS["schedule"]
    trace.add(0, 1, 7, "kernel_stack", size=2, caller=[read, schedule, schedule])
    trace.add(0, 2, 7, "kernel_stack", size=99, caller=[read] * 11)
    trace.add(0, 3, 7, "kernel_stack", size=3, caller=[read, -1, schedule])
    trace.add(0, 4, 8, "user_stack", tgid=7, caller=[0x402010, 0x999, 0, 5])
    trace.option(10, b"7 2 app\n400000 401000 /bin/app\n402000 403000 /bin/app\n\0")
    texts = event_texts(tsync("report", trace.write(tmp_path / "trace.dat")).stdout)
    assert [[frame.strip() for frame in text.split("=>")[1:]] for text in texts] == [
        ["vfs_read", "schedule"],
        ["vfs_read"] * 11,
        ["vfs_read"],
        ["/bin/app+0x2010", "0x999"],
    ]


def test_guest_addresses_are_named_from_the_guests_symbols():
    report = tsync("report", GOLDEN, "--guest-symbols", "-e", "kvm_exit").stdout
    assert (
        report.count(" in native_write_msr\n")
        == len(re.findall(r"EXIT_\w+ rip \w+ native_write_msr\+", peer_report(GOLDEN)))
        > 0
    )


def test_a_traces_text_cannot_drive_the_terminal_or_forge_a_line(tmp_path):
    trace = Trace()
    trace.names[7] = "\x1b[2J\udcff"
    trace.add(0, START, 7, "print", buf=b"a\x1b]0;x\x07\r\nhost: forged")
    report = tsync("report", trace.write(tmp_path / "trace.dat")).stdout
    assert report.endswith("a\\x1b]0;x\\x07\\x0d\n\thost: forged\n")
    assert "\\x1b[2J\\xff-7" in report


def test_head_ends_it_quietly():
    result = run("bash", "-o", "pipefail", "-c", '"$@" | head -1', "bash", *HOST_COMMAND, "report", GOLDEN)
    assert (len(result.stdout.splitlines()), result.stderr) == (1, "")


def test_a_full_disk_is_an_error():
    with open("/dev/full", "w") as full:
        result = subprocess.run([*HOST_COMMAND, "report", GOLDEN], stdout=full, stderr=subprocess.PIPE)
    assert result.returncode == 1 and b"No space left" in result.stderr


@pytest.mark.parametrize(
    ("content", "fix"),
    [(b"", "not a trace.dat"), (b"\x1f\x8b\x08", "gunzip"), (b"\x17\x08\x44tracing7\0", "copy it again")],
)
def test_a_wrong_file_is_one_line_with_its_cause(tmp_path, content, fix):
    (tmp_path / "x.dat").write_bytes(content)
    [line] = tsync("info", tmp_path / "x.dat", status=1).stderr.splitlines()
    assert fix in line
