"""Writes a first corpus for each fuzz target into FOLDER/TARGET."""

import struct
import sys
from pathlib import Path
from typing import Any

from tests.support import tracedat, vcpu_story
from tests.support.protobuf import message

DIVIDER = b"@@guest@@"


def frame(kind: int, payload: bytes = b"") -> bytes:
    return struct.pack("<IH", len(payload), kind) + payload


def trace_files(scratch: Path, shuffle: int = 0, **form: Any) -> bytes:
    story = vcpu_story.Story(1, steps=6, host=tracedat.Trace(page_size=1024, **form))
    guest = tracedat.Trace(page_size=1024, cpus=1, **form)
    for number, event in enumerate(tracedat.EVENTS):
        guest.add(0, story.now - 5000 + number, 1, event)
    guest.lose(0, story.now - 4990, 3)
    story.host.adopt(guest, "vm1", [vcpu_story.VCPU], 5)
    story.host.shuffle = guest.shuffle = shuffle
    return DIVIDER.join(trace.write(scratch).read_bytes() for trace in (story.host, guest))


def seeds(scratch: Path) -> dict[str, list[bytes]]:
    host = vcpu_story.Story(1, steps=4, host=tracedat.Trace(page_size=1024)).host
    page = host.pages(host.buffers[""][1])[0]
    layout = message(f1=1024, f2=8)
    pages = frame(6, message(f2=page))
    names = frame(5, message(f1=5, f3=b"1 init\n"))
    hello = frame(1, message(f1=b"tsync", f2=2, f3=2, f7=2, f8=0))
    hello = frame(18, message(f1=bytes(range(32)))) + hello
    configure = frame(
        3, message(f1=b"local", f2=message(f1=message(f1=b"sched", f2=b"pid > 1"), f2=b"function"))
    )
    session = (
        frame(4, message(f1=layout))
        + frame(8, message(f2=128, f3=1))
        + frame(10)
        + pages
        + frame(17)
        + frame(16)
    )

    def journal(is_guest: int) -> bytes:
        annex = message(f1=1, f2=is_guest, f3=b"vm1" if is_guest else b"host")
        record = frame(100, message(f1=annex, f2=b"mono_raw", f6=layout, f7=2, f11=1))
        times = (vcpu_story.START + step * 10**6 for step in range(-2, 9))
        evidence = message(
            f1=[message(f1=time, f2=time - 50, f3=time + 50) for time in times], f2=message(f1=7, f2=9)
        )
        return record + names + pages + frame(101, message(f2=evidence))

    forms: list[dict[str, Any]] = [{}, {"version": 6, "long_size": 4, "big_endian": True}]
    forms += [{"compression": "zlib"}, {"compression": "zstd"}]
    pairs = [trace_files(scratch, shuffle) for shuffle in range(1, 25)]
    pairs += [trace_files(scratch, **form) for form in forms]
    return {
        "wire": [hello + names + session, configure],
        "tracedat": [part for pair in pairs for part in pair.split(DIVIDER)],
        "reader": pairs[:-2],
        "pages": [page],
        "journal": [journal(0) + DIVIDER + journal(1)],
        "config": [
            b'{"duration": 1.5, "max_size": "5M", "probe_cpus": "0-2,4", "flight_recorder": true, "host": '
            b'{"cpu_mask": "f,0", "pids": [1]}, "guests": [7, {"name": "db", "buffer_size": "2M", '
            b'"trigger_markers": "x", "events": [{"name": "sched", "filter": "pid > 1"}]}]}'
        ],
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for target, inputs in seeds(folder / "scratch").items():
        (folder / target).mkdir(exist_ok=True)
        for index, content in enumerate(inputs):
            (folder / target / f"seed-{index}").write_bytes(content)
