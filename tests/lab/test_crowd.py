"""Many simulated agents at once, on Unix sockets. The recorder itself is real, so it runs in the lab."""

import pytest

from tests.support.programs import BIN, events_in, peer_report


@pytest.fixture(scope="module")
def lab_options():
    return ["-p", BIN / "tsync-fake-agents", "-p", "/usr/bin/time"]


def sent(lab, name):
    return {agent: int(count) for agent, count in map(str.split, lab.text(f"{name}.sent").splitlines())}


@pytest.mark.parametrize("name", ["short", "long"])
def test_64_guests_of_one_name_keep_every_event(lab, name):
    assert lab.step(name).status == 0
    guests = lab.manifest(name)["machines"][1:]
    assert [guest["events"] for guest in guests] == [sent(lab, name)[str(n)] for n in range(1, 65)]
    assert len({guest["files"][0] for guest in guests}) == 64
    assert len(events_in(peer_report(lab / name / guests[-1]["files"][0]))) == guests[-1]["events"] > 0


def test_memory_is_flat(lab):
    short, long = (lab.number(f"{name}.peak") for name in ("short", "long"))
    print(f"peak {short} KiB, and {long} KiB over ten times as long")
    assert long < 1.25 * short


def test_a_bad_guest_costs_only_its_own_trace(lab):
    assert lab.step("mixed").status == 3
    guests = {guest["name"]: guest for guest in lab.manifest("mixed")["machines"][1:]}
    assert guests["honest"]["incomplete"] is None
    for name in ("honest", "mute", "liar"):
        assert guests[name]["events"] == sent(lab, "mixed")[name] > 0
    assert "silent" in guests["mute"]["incomplete"]
    assert "malformed pages" in guests["liar"]["incomplete"]
    assert "--max-guest-size" in guests["hose"]["incomplete"]
    assert lab.text("instances-after") == ""


def test_a_missing_socket_is_one_line(lab):
    [line] = lab.step("no-socket").err.splitlines()
    assert "cannot connect to /run/nonesuch" in line
