"""Builds trace.dat files of every form, independently of the product's writer."""

import random
import struct
import subprocess
import zlib
from collections import defaultdict

from tests.support.protobuf import message

STATES = '__print_flags(REC->prev_state & 255, "|", { 1, "S" }, { 2, "D" })'
REASONS = '(REC->isa == 1) ? __print_symbolic(REC->exit_reason, { 1, "EXTERNAL_INTERRUPT" }, { 10, "CPUID" }, { 12, "HLT" }, { 30, "IO_INSTRUCTION" }, { 48, "EPT_VIOLATION" }) : __print_symbolic(REC->exit_reason, { 0x60, "interrupt" }, { 0x72, "cpuid" }, { 0x78, "hlt" }, { 0x7b, "io" })'  # noqa: E501

# name: system, fields, print format
EVENTS = {
    "sched_switch": (
        "sched",
        "char prev_comm[16], int prev_pid, int prev_prio, long prev_state, char next_comm[16], int next_pid, "
        "int next_prio",
        f'"%s:%d %s ==> %s:%d", REC->prev_comm, REC->prev_pid, REC->prev_state & 255 ? {STATES} : "R", '
        "REC->next_comm, REC->next_pid",
    ),
    "sched_waking": ("sched", "char comm[16], int pid, int prio, int target_cpu", '"pid=%d", REC->pid'),
    "sched_wakeup": ("sched", "char comm[16], int pid, int prio, int target_cpu", '"pid=%d", REC->pid'),
    "sched_migrate_task": ("sched", "int pid, int orig_cpu, int dest_cpu", '"pid=%d", REC->pid'),
    "irq_handler_entry": ("irq", "int irq, char name[8]", '"irq=%d", REC->irq'),
    "irq_handler_exit": ("irq", "int irq, int ret", '"irq=%d", REC->irq'),
    "softirq_entry": ("irq", "unsigned int vec", '"vec=%u", REC->vec'),
    "softirq_exit": ("irq", "unsigned int vec", '"vec=%u", REC->vec'),
    "kvm_entry": ("kvm", "unsigned int vcpu_id", '"vcpu %u", REC->vcpu_id'),
    "kvm_exit": (
        "kvm",
        "unsigned int exit_reason, unsigned long guest_rip, unsigned int isa",
        f'"reason %s rip 0x%lx", {REASONS}, REC->guest_rip',
    ),
    "kvm_cpuid": ("kvm", "unsigned int function", '"func %x", REC->function'),
    "kvm_userspace_exit": ("kvm", "unsigned int reason, int errno", '"reason %u", REC->reason'),
    "kvm_vcpu_wakeup": ("kvm", "unsigned int ns, int waited", '"time %u", REC->ns'),
    "kvm_fpu": ("kvm", "unsigned int load", '"%u", REC->load'),
    "print": ("ftrace", "unsigned long ip, char buf[]", '"%ps: %s", (void *)REC->ip, REC->buf'),
    "bprint": (
        "ftrace",
        "unsigned long ip, unsigned long fmt, u32 buf[]",
        '"%ps: %s", (void *)REC->ip, REC->fmt',
    ),
    "function": (
        "ftrace",
        "unsigned long ip, unsigned long parent_ip",
        '" %ps <-- %ps", (void *)REC->ip, (void *)REC->parent_ip',
    ),
    "funcgraph_entry": ("ftrace", "unsigned long func, int depth", '"--> %ps", (void *)REC->func'),
    "funcgraph_exit": ("ftrace", "unsigned long func, int depth", '"<-- %ps", (void *)REC->func'),
    "kernel_stack": ("ftrace", "int size, unsigned long caller[8]", '"%ps", (void *)REC->caller[0]'),
    "user_stack": ("ftrace", "unsigned int tgid, unsigned long caller[8]", '"%ps", (void *)REC->caller[0]'),
    "task_newtask": ("task", "int pid, char comm[16], unsigned long clone_flags", '"pid=%d", REC->pid'),
    "hrtimer_start": ("timer", "unsigned long hrtimer, long expires", '"%ld", REC->expires'),
    "hrtimer_expire_entry": ("timer", "unsigned long hrtimer, long now", '"%ld", REC->now'),
    "hrtimer_expire_exit": ("timer", "unsigned long hrtimer", '"%lu", REC->hrtimer'),
    "block_rq_issue": ("block", "unsigned int dev, unsigned long sector", '"%lu", REC->sector'),
    "block_rq_complete": ("block", "unsigned int dev, unsigned long sector", '"%lu", REC->sector'),
    "kvm_hypercall": ("kvm", "unsigned long nr, unsigned long a1", '"nr %lu", REC->nr'),
    "kvm_async_pf_not_present": ("kvm", "unsigned long token", '"%lu", REC->token'),
    "kvm_async_pf_ready": ("kvm", "unsigned long token", '"%lu", REC->token'),
    "swap_in": ("tsync", "unsigned long ip", '"%lx", REC->ip'),
    "split_lock": ("tsync", "unsigned long ip", '"%lx", REC->ip'),
    "kvm_wfx_arm64": ("kvm", "unsigned int is_wfe", '"%u", REC->is_wfe'),
    "garbled": ("test", "int value", '"%d", what(((REC->value'),
}
IDS = {name: number for number, name in enumerate(EVENTS, start=5)}
SYMBOLS = {"start_kernel": 0xC0001000, "schedule": 0xC0002000, "vfs_read": 0xC0003000, "_end": 0xC0004000}
PRINTK_AT = 0xC0005000


class Trace:
    def __init__(self, version=7, compression="none", big_endian=False, long_size=8, page_size=4096, cpus=2):
        self.version, self.compression, self.long_size = version, compression, long_size
        self.order, self.page_size, self.cpus = ">" if big_endian else "<", page_size, cpus
        self.clock = "local"
        self.names = {}
        self.options = []
        self.without = set()
        self.data_gap = 0
        self.steps_back = False  # records stay in the order given, whatever their times
        self.shuffle = 0  # a seed, to repeat the options and put them in any order
        self.clocks = {}  # of instances that have their own
        self.buffers = defaultdict(lambda: defaultdict(list), {"": defaultdict(list)})

    def pack(self, layout, *values):
        return struct.pack(self.order + layout.replace("L", "Q" if self.long_size == 8 else "I"), *values)

    def fields(self, event):
        offset = 8
        for declaration in EVENTS[event][1].split(", "):
            name, array, count = declaration.split()[-1].rstrip("]").partition("[")
            width = 1 if "char" in declaration else self.long_size if "long" in declaration else 4
            offset += -offset % width
            size = width * int(count or 0) if array else width
            yield declaration, name, offset, size, width
            offset += size

    def add(self, cpu, time, pid, event, /, instance="", flags=0, **values):
        payload = self.pack("HBBi", IDS.get(event, 999), flags, 0, pid)
        for _, name, offset, size, width in self.fields(event) if event in EVENTS else ():
            value = values.get(name, 0)
            value = value.encode() if isinstance(value, str) else value
            if isinstance(value, bytes):
                value = value.ljust(size, b"\0")[:size] if size else value + b"\0"
            else:
                items = value if isinstance(value, list) else [value] * (size // width)
                value = b"".join(self.pack({1: "B", 4: "I", 8: "Q"}[width], v % 256**width) for v in items)
            payload = payload.ljust(offset, b"\0") + value
        self.buffers[instance][cpu].append((time, payload + b"\0" * (-len(payload) % 4)))

    def lose(self, cpu, time, count):
        """The kernel dropped events of that CPU just before `time`; None if it kept no count."""
        self.buffers[""][cpu].append((time, count))

    def option(self, number, payload):
        self.options.append((number, payload))

    def annex(self, **fields):
        """tsync's own option, from fields named f2, f3 and so on."""
        self.option(0x7473, b"tsync" + message(f1=1, **fields))

    def adopt(self, guest, name, threads, offset, trace_id=2):
        """Makes this the guest's host, with the offset given to each of its CPUs, or none."""
        entries = b"".join(self.pack("Ii", cpu, thread) for cpu, thread in enumerate(threads))
        self.option(11, self.pack("Q", 1))
        self.option(13, name.encode() + b"\0" + self.pack("QI", trace_id, len(threads)) + entries)
        guest.option(11, self.pack("Q", trace_id))
        if offset is not None:
            guest.option(
                12, self.pack("QII", 1, 0, guest.cpus) + self.pack("Iqqq", 1, 0, offset, 1) * guest.cpus
            )

    def record_header(self, kind, delta):
        return self.pack("I", kind << 27 | delta if self.order == ">" else delta << 5 | kind)

    def pages(self, records):
        pages, body, base, last, flags, lost = [], b"", 0, 0, 0, b""

        def close():
            page = self.pack("QL", base, len(body) | flags) + body + lost
            pages.append(page.ljust(self.page_size, b"\0"))

        if not self.steps_back:
            records = sorted(records, key=lambda record: (record[0], isinstance(record[1], bytes)))
        for time, payload in records:
            is_loss = not isinstance(payload, bytes)
            if body and (is_loss or len(body) + len(payload) + 48 > self.page_size):
                close()
                body, flags, lost = b"", 0, b""
            if is_loss:
                flags, lost = (1 << 31, b"") if payload is None else (3 << 30, self.pack("L", payload))
                continue
            if not body:
                base = last = time
            delta, last = time - last, time
            if delta >> 27:
                kind, value = (31, time) if delta < 0 else (30, delta)
                body += self.record_header(kind, value % 2**27) + self.pack("I", value >> 27)
                delta = 0
            if len(payload) <= 112:
                body += self.record_header(len(payload) // 4, delta) + payload
            else:
                body += self.record_header(0, delta) + self.pack("I", len(payload) + 4) + payload
        if body:
            close()
        return pages

    def blob(self, width, text):
        data = text.encode(errors="surrogateescape")
        return self.pack(width, len(data)) + data

    def format_of(self, event):
        common = [("unsigned short common_type", 0, 2), ("unsigned char common_flags", 2, 1)]
        common += [("unsigned char common_preempt_count", 3, 1), ("int common_pid", 4, 4)]
        own = [(declaration, offset, size) for declaration, _, offset, size, _ in self.fields(event)]
        lists = [
            "".join(
                f"\tfield:{d};\toffset:{o};\tsize:{s};\tsigned:{int(d.startswith(('int', 'long')))};\n"
                for d, o, s in fields
            )
            for fields in (common, own)
        ]
        return (
            f"name: {event}\nID: {IDS[event]}\nformat:\n{lists[0]}\n{lists[1]}\nprint fmt: {EVENTS[event][2]}\n"
        )

    def blocks(self):
        start = 8 + self.long_size
        header_page = (
            "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
            f"\tfield: local_t commit;\toffset:8;\tsize:{self.long_size};\tsigned:1;\n"
            "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
            f"\tfield: char data;\toffset:{start};\tsize:{self.page_size - start};\tsigned:0;\n"
        )
        systems = defaultdict(list)
        for event in EVENTS:
            if event not in self.without:
                systems[EVENTS[event][0]].append(self.blob("Q", self.format_of(event)))
        lists = {name: self.pack("I", len(texts)) + b"".join(texts) for name, texts in systems.items()}
        return [
            b"header_page\0" + self.blob("Q", header_page) + b"header_event\0" + self.blob("Q", "# none\n"),
            lists.pop("ftrace"),
            self.pack("I", len(lists)) + b"".join(name.encode() + b"\0" + body for name, body in lists.items()),
            self.blob("I", "".join(f"{address:x} T {name}\n" for name, address in SYMBOLS.items())),
            self.blob("I", f'{PRINTK_AT:#x} : "left %d right %x\\n"\n'),
            self.blob("Q", "".join(f"{pid} {name}\n" for pid, name in self.names.items())),
        ]

    def packed(self, data):
        if self.compression == "zlib":
            small = zlib.compress(data)
        else:
            small = subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout
        return self.pack("II", len(small), len(data)) + small

    def write_cpus(self, out, cpus):
        """Returns (cpu, offset, size) of each."""
        extents = []
        out.seek(self.data_gap, 1)
        for cpu in range(self.cpus):
            pages = self.pages(cpus.get(cpu, []))
            data = b"".join(pages)
            if pages and self.compression != "none":
                chunks = [self.packed(b"".join(pages[at : at + 10])) for at in range(0, len(pages), 10)]
                data = self.pack("I", len(chunks)) + b"".join(chunks)
            out.write(b"\0" * (-out.tell() % self.page_size))
            extents.append((cpu, out.tell(), len(data)))
            out.write(data)
        return extents

    def encoded(self, options):
        return b"".join(self.pack("HI", number, len(payload)) + payload for number, payload in options)

    def write_version6(self, out):
        out.write(b"".join(self.blocks()) + self.pack("I", self.cpus) + b"options  \0")
        out.write(self.encoded([*self.options, (4, b"")]))
        pointers = {}
        for name in list(self.buffers)[1:]:
            pointers[name] = out.tell() + 6
            out.write(self.encoded([(3, self.pack("Q", 0) + name.encode() + b"\0")]))
        out.write(self.pack("H", 0))
        for name, cpus in self.buffers.items():
            if name:
                patch(out, pointers[name], self.pack("Q", out.tell()))
            out.write(b"flyrecord\0")
            table = out.tell()
            out.write(b"\0" * 16 * self.cpus + self.blob("Q", f"[{self.clock}]"))
            extents = self.write_cpus(out, cpus)
            patch(out, table, b"".join(self.pack("QQ", offset, size) for _, offset, size in extents))

    def write_version7(self, out):
        """As trace-cmd lays it out, with the lists of CPUs last."""
        compressed = int(self.compression != "none")

        def section(number, body, flags=0):
            at = out.tell()
            out.write(self.pack("HHIQ", number, flags, 0, len(body)) + body)
            return self.pack("Q", at)

        def options(entries, pointer):
            patch(out, pointer, section(0, self.encoded([*entries, (0, self.pack("Q", 0))])))
            return out.tell() - 8

        out.write(self.compression.encode() + b"\0\0" + self.pack("Q", 0))
        pointer = out.tell() - 8
        entries = [
            (number, section(number, self.packed(block) if compressed else block, compressed))
            for number, block in enumerate(self.blocks(), start=16)
        ]
        entries += [(8, self.pack("I", self.cpus)), (4, f"[{self.clock}]\0".encode())]
        first = entries + self.options
        pointer = pointer if self.shuffle else options(first, pointer)
        entries = []
        for name, cpus in self.buffers.items():
            start = out.tell()
            place = section(3, b"", compressed)
            extents = [extent for extent in self.write_cpus(out, cpus) if extent[2]]
            patch(out, start + 8, self.pack("Q", out.tell() - start - 16))
            head = (
                place
                + f"{name}\0{self.clocks.get(name, self.clock)}\0".encode()
                + self.pack("II", self.page_size, len(extents))
            )
            entries.append((3, head + b"".join(self.pack("IQQ", *extent) for extent in extents)))
        if self.shuffle:
            rng = random.Random(self.shuffle)
            entries += first + rng.sample(first, 4) + [(8, self.pack("I", 1))] * (self.shuffle % 2)
            rng.shuffle(entries)
        options(entries, pointer)
        section(15, b"test\0")

    def write(self, path):
        path.parent.mkdir(exist_ok=True)
        with path.open("wb") as out:
            out.write(b"\x17\x08\x44tracing%d\0" % self.version)
            out.write(self.pack("BBI", self.order == ">", self.long_size, self.page_size))
            (self.write_version6 if self.version == 6 else self.write_version7)(out)
        return path


def patch(out, at, data):
    end = out.tell()
    out.seek(at)
    out.write(data)
    out.seek(end)
