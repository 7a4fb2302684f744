"""Judges a pair's sync as trace-cmd reads it, with none of our own code."""

import bisect
import re
from collections import Counter, defaultdict
from pathlib import Path

from tests.support.programs import PEER, events_in, files_of, peer_report, run


def options_of(path: Path) -> str:
    return run(PEER, "dump", "--options", "-i", path).stdout


def vcpu_threads(host: Path, guest: Path) -> list[int]:
    [trace_id] = re.findall(r"TRACEID.*\n(0x\w+)", options_of(guest))
    entry = options_of(host).split(f"{trace_id} [trace id]")[1].split("[Option")[0]
    return [int(thread) for thread in re.findall(r"\d+ (\d+) \[guest cpu", entry)]


def containment(
    recording: Path, threads: list[int] | None = None, guest_file: str = "", fast_path: bool = False
) -> Counter[str]:
    """How many guest events are inside a run of their vCPU, outside, or beyond the host's trace.

    With `fast_path`, as on Linux 5.10, the guest also ran between two exits that have no entry between them.
    """
    host, guest = files_of(recording)[:2]
    guest = recording / guest_file if guest_file else guest
    threads = threads or vcpu_threads(host, guest)
    times: dict[int, list[int]] = defaultdict(list)
    entered: dict[int, list[bool]] = defaultdict(list)
    for time, _, pid, name in events_in(peer_report(host, "-N")):
        if name in ("kvm_entry", "kvm_exit"):
            times[pid].append(time)
            entered[pid].append(name == "kvm_entry")
    counts: Counter[str] = Counter()
    for time, cpu, _, _ in events_in(peer_report(guest, "-N")):
        edges = times[threads[cpu]]
        before = bisect.bisect_right(edges, time) - 1
        if before < 0 or before == len(edges) - 1:
            counts["unjudged"] += 1
        else:
            came_in, comes_in = entered[threads[cpu]][before : before + 2]
            inside = came_in or edges[before] == time or (fast_path and not comes_in)
            counts["inside" if inside else "outside"] += 1
    return counts


def raw_and_corrected(guest: Path) -> list[tuple[int, int, int]]:
    """(cpu, raw stamp, host time) of each event, CPU by CPU."""
    raw, corrected = (
        sorted(events_in(peer_report(guest, "-N", *flags)), key=lambda event: event[1])
        for flags in (["--raw-ts"], [])
    )
    return [(r[1], r[0], c[0]) for r, c in zip(raw, corrected, strict=True)]


def true_errors(guest: Path, tsc_offset: int) -> list[int]:
    """Each event's distance from where KVM's offset puts it, CPU by CPU: in ns, or in cycles without a rate."""
    scale = re.search(r"(\d+) (\d+) \d+ \[multiplier", options_of(guest))
    multiplier, shift = (int(scale[1]), int(scale[2])) if scale else (1, 0)
    return [abs(host - ((raw - tsc_offset) * multiplier >> shift)) for _, raw, host in raw_and_corrected(guest)]


def map_of(guest: Path) -> list[list[tuple[int, int]]]:
    """Each CPU's (time, offset) samples in TIME_SHIFT."""
    option = options_of(guest).split("[Option TimeShift")[1].split("[Option")[0]
    counts = [int(count) for count in re.findall(r"(\d+) \[samples count", option)]
    samples = iter((int(t), int(o)) for o, t in re.findall(r"(-?\d+) \d+ \d+ (\d+)\[offset", option))
    return [[next(samples) for _ in range(count)] for count in counts]


def to_host(samples: list[tuple[int, int]], stamp: int) -> int:
    at = min(max(bisect.bisect_right(samples, (stamp, 2**63)), 1), len(samples) - 1)
    (t0, o0), (t1, o1) = samples[at - 1], samples[at]
    return stamp + o0 + (stamp - t0) * (o1 - o0) // (t1 - t0)
