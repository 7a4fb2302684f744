"""top, watch and incidents on a made-up host of 200 VMs. tests/lab/test_watch.py has real ones."""

import json
import os
import re
import shutil
import socket
import subprocess
import time
import urllib.error
import urllib.request

import pytest

from tests.support.programs import BIN, ROOT, run, tsync, tsync_json

FLEET = BIN / "tsync-fleet"
RULES = ROOT / "host/watch/alerts.yml"


def eventually(look):
    for _ in range(600):
        if found := look():
            return found
        time.sleep(0.1)
    raise AssertionError("it never came")


class Terminal:
    def __init__(self, folder):
        self.folder = folder
        line = f"{FLEET} top screen 200; echo ended $?; stty -a | grep -o ' icanon'; sleep 60"
        self.tmux("new-session", "-d", "-x", 80, "-y", 24, "-c", folder, line)

    def tmux(self, *words):
        environment = os.environ | {"LC_ALL": "C.UTF-8", "TMPDIR": str(self.folder), "SHELL": "/bin/sh"}
        return run("tmux", "-f", "/dev/null", "-S", self.folder / "tmux", *words, env=environment).stdout

    def shows(self, pattern, *keys):
        if keys:
            self.tmux("send-keys", *keys)
        return eventually(lambda: re.search(pattern, text := self.tmux("capture-pane", "-p"), re.M) and text)


@pytest.fixture
def terminal(tmp_path):
    opened = Terminal(tmp_path)
    yield opened
    opened.tmux("kill-server")


def test_top_in_a_terminal_of_80_columns(terminal, tmp_path):
    lines = terminal.shows(r"^vm-137 .* host_cpu back").splitlines()
    assert lines[0].startswith("1-18 of 200 VMs, worst first | counters and events")
    assert re.fullmatch("VM +CPUS +RUN% STOLEN THROT BLOCK EXIT/s +STALL CAUSE, CULPRIT", lines[1])
    assert lines[2].startswith("vm-137") and lines[3].startswith("vm-042") and len(lines) == 24
    assert r"because back\x1b[2Jup-900 held host CPU 0" in " ".join(lines[20:22])
    assert len({re.match(r"\S+ +4", line).end() for line in lines[2:20]}) == 1

    terminal.shows("saved; next: tsync-host why", "s")
    [saved] = tmp_path.glob("tsync-*Z-vm-137")
    assert tsync_json("why", saved, "--guest", "vm-137")["findings"][0]["cause"] == "host_cpu"

    vcpus = terminal.shows("4 vCPUs of vm-137", "Enter").splitlines()[2:6]
    assert [line.split()[0] for line in vcpus] == list("0123") and vcpus[0].endswith("0-1")
    assert terminal.shows("by running", "Enter", "u").splitlines()[2].startswith("vm-042")
    names = [line.split()[0] for line in terminal.shows("by name", "n").splitlines()[2:5]]
    assert names[::2] == ["a-ver~e-0042", "vm-000"] and re.fullmatch(r"evil[\w~]+", names[1])
    assert terminal.shows("183-200 of 200", "End").splitlines()[19].startswith("vm-199")
    terminal.tmux("resize-window", "-x", 140, "-y", 40)
    terminal.shows("^a-very-long-name-of-a-tenants-database-0042 ", "Home")
    terminal.shows(r"ended 0\n icanon", "q")
    assert list(tmp_path.glob("tsync-top-*")) == []


def test_top_serves_scripts():
    tables = [json.loads(line)["vms"] for line in run(FLEET, "top", "json", 200).stdout.splitlines()]
    assert [len(table) for table in tables] == [200] * 6
    worst, quiet = tables[-1][0], tables[-1][-1]
    assert (worst["name"], worst["vcpus"], worst["cause"]) == ("vm-137", 4, "host_cpu")
    assert (quiet["cause"], quiet["culprit"], quiet["exits"], quiet["ns"]["throttled"]) == (None, None, 0, 0)
    stolen = sum(vm["ns"]["stolen"] for table in tables for vm in table if vm["name"] == "vm-137")
    assert stolen == pytest.approx(worst["worst_stall_ns"], rel=0.01)


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    """A folder with an incident, what watch printed, and its metrics."""
    folder = tmp_path_factory.mktemp("watch") / "it's $(here)"
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    environment = os.environ | {"LISTEN": address, "HOOK": f"ls -d >{folder.parent}/hooked"}
    fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    with subprocess.Popen([FLEET, "watch", folder, "200"], env=environment, stdout=subprocess.PIPE) as watch:
        try:
            line = json.loads(watch.stdout.readline())
            metrics = fetch(f"http://{address}/metrics").read().decode()
            with pytest.raises(urllib.error.HTTPError, match="404"):
                fetch(f"http://{address}/etc/passwd")
        finally:
            watch.terminate()
    assert watch.returncode == 0
    return folder, line, metrics


def test_an_incident_is_a_recording_a_line_and_a_hook(watched):
    folder, line, _ = watched
    assert (line["vm"], line["cause"]) == ("vm-137", "host_cpu")
    assert (folder.parent / "hooked").read_text() == line["folder"] + "\n"
    assert tsync_json("incidents", folder)["incidents"] == [line]
    kept = json.loads((folder / line["folder"] / "why.json").read_text())
    assert kept.pop("incident")["text"] == line["text"]
    assert kept == tsync_json("why", line["folder"], "--guest", "vm-137")
    table = tsync("incidents", folder).stdout
    assert "\x1b" not in table and re.search(r"Z +vm-137 +[\d.]+ m?s +host_cpu +back", table)
    assert "no incident of vm-001" in tsync("incidents", folder, "--guest", "vm-001").stdout


@pytest.mark.parametrize("kind", ["perfetto", "html", "jsonl", "csv"])
def test_every_export_says_what_an_agent_would_add(watched, tmp_path, kind):
    told = tsync("export", watched[1]["folder"], "--format", kind, "-o", tmp_path / "out").stderr
    assert "An agent would add" in told and (tmp_path / "out").stat().st_size > 200


def test_a_damaged_incident_hides_no_other(watched, tmp_path):
    shutil.copytree(watched[0], tmp_path / "all")
    for number, text in enumerate(["", "{", "[" * 99_999, '{"incident": 3}', '{"incident": {"host": []}}']):
        (tmp_path / f"all/20260101T00000{number}Z-x").mkdir()
        (tmp_path / f"all/20260101T00000{number}Z-x/why.json").write_text(text)
    listed = tsync("incidents", tmp_path / "all", "--json")
    assert len(json.loads(listed.stdout)["incidents"]) == 1 and listed.stderr.count("passed over") == 5
    assert "watch -o" in tsync("incidents", tmp_path / "none", status=1).stderr


def test_promtool_passes_the_metrics_and_the_rules(watched):
    metrics = watched[2]
    promtool = run(ROOT / "tests/tools/debian-program", "promtool", "prometheus").stdout.strip()
    run(promtool, "check", "metrics", input=metrics)
    run(promtool, "check", "rules", RULES)
    names = set(re.findall(r"^\w+", metrics, re.M))
    assert all(name.startswith("tsync_") for name in names)
    assert set(re.findall(r"tsync_\w+", RULES.read_text())) <= names
    [lost] = re.findall(r'tsync_lost_seconds_total\{vm="vm-137",cause="host_cpu"\} (.*)', metrics)
    assert float(lost) == pytest.approx(watched[1]["lost_ns"] / 1e9, rel=0.01)
    assert "tsync_stall_seconds_count 1\n" in metrics and "\x1b" not in metrics


def test_the_documented_query_runs_across_hosts(watched, tmp_path):
    duckdb = run(ROOT / "tests/tools/conda-program", "duckdb", "duckdb-cli").stdout.strip()
    [query] = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/watching.md").read_text(), re.S)
    for host in ("kvm1", "kvm2", "kvm3"):
        shutil.copytree(watched[0], tmp_path / "fleet" / host)
        [path] = (tmp_path / "fleet" / host).glob("*/why.json")
        why = json.loads(path.read_text())
        why["incident"]["host"] = host
        if host == "kvm3":
            why["findings"][0] |= {"cause": "paused", "culprit": None, "detail": {"kind": "vmm"}}
        path.write_text(json.dumps(why))
    rows = json.loads(run(duckdb, "-json", "-c", query, cwd=tmp_path).stdout)
    assert [(row["cause"], row["hosts"], row["incidents"]) for row in rows] == [
        ("host_cpu", 2, 2),
        ("paused", 1, 1),
    ]
    assert rows[0]["seconds"] == pytest.approx(2 * watched[1]["lost_ns"] / 1e9, abs=0.05)


def test_descriptors_are_flat_and_the_cap_holds_over_many_incidents_and_restarts(tmp_path):
    rows = [
        [int(word) for word in line.split()]
        for line in run(FLEET, "soak", tmp_path / "all", 200).stdout.splitlines()
    ]
    incidents, descriptors, _, disk = zip(*rows, strict=True)
    assert incidents == tuple(range(20, 201, 20))
    assert max(descriptors) - min(descriptors) <= 2 and 2**19 < max(disk) <= 2**20
    assert sum(path.stat().st_blocks * 512 for path in (tmp_path / "all").rglob("*")) <= 2**20
