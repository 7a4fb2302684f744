"""The HTML page, in Chromium: as a desktop and as a phone of 420 px, in light and in dark."""

import itertools
import json
import re
import time
from pathlib import Path

import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from tests.support.browser import SCREENS, await_frames, imitate, start_browser
from tests.support.programs import GOLDEN, ROOT, run, tsync, tsync_json
from tests.support.protobuf import message
from tests.support.scenes import MS, SECOND, START, US, write_pair
from tests.support.stage import EPT_VIOLATION, OTHER, RUNNABLE, Stage, two_tenants
from tests.support.tracedat import Trace
from tests.support.vcpu_story import Story

# What the tests ask of a page.
PROBES = Path(__file__).with_name("page_probes.js").read_text()


def crowd(folder):
    """40 VMs with long names on 96 CPUs. The last loses 300 ms on the last CPU."""
    host, vms = Trace(cpus=96), []
    host.names[OTHER] = "a-long-task-nam"
    for cpu in range(96):
        thread = 1000 + cpu if cpu >= 56 else 2000 + cpu
        host.names[thread] = "CPU 0/KVM" if cpu >= 56 else f"worker/{cpu}"
        name = f"tenant-with-a-very-long-name-of-its-production-database-{cpu}"
        vms += [message(f1=name.encode(), f2=thread + 500, f3=thread, f5=b"none answered")] * (cpu >= 56)
        taken = (300 if cpu == 95 else 1 + cpu / 100) * MS
        for at, (previous, following) in [
            (0, (0, thread)),
            (100 * MS, (thread, OTHER + cpu)),
            (100 * MS + int(taken), (OTHER + cpu, thread)),
            (SECOND, (thread, 0)),
        ]:
            names = {
                "prev_comm": host.names.get(previous, "backup"),
                "next_comm": host.names.get(following, "backup"),
            }
            host.add(
                cpu,
                START + at,
                previous,
                "sched_switch",
                prev_pid=previous,
                next_pid=following,
                prev_prio=120,
                next_prio=120,
                **names,
            )
    host.annex(f6=vms)
    host.write(folder / "trace.dat")
    return folder


def storm(folder):
    stage = Stage()
    stage.guest()
    stage.guest_switch(0, RUNNABLE, 50)
    for _ in range(20_000):
        stage.run(US, 30, 9 * US)
    stage.run(US, EPT_VIOLATION, 30 * MS)
    return stage.write(folder)


def lossy(folder):
    stage = Stage()
    stage.now += 400 * MS
    stage.host.lose(1, stage.now, 5000)
    stage.give_way(OTHER, MS)
    return stage.write(folder)


def in_cycles(folder):
    story = Story(1, host=Trace())
    story.host.clock = "x86-tsc"
    return story.host.write(folder / "trace.dat")


def unsynced(folder):
    return write_pair(folder, error=None)


def violated(folder):
    return write_pair(folder, error=700 * US)


def hostile(folder):
    return Story(1, thief="</script><b>").host.write(folder / "trace.dat")


def tenants(folder):
    return two_tenants(folder, guests_last=True)


def golden(_):
    return GOLDEN


@pytest.fixture(scope="module")
def browser():
    with start_browser() as driver:
        yield driver


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    made = {}

    def page_of(make, *flags):
        if (make, flags) not in made:
            folder = tmp_path_factory.mktemp("page")
            tsync("export", make(folder), *flags, "-o", folder / "page.html")
            made[make, flags] = (folder / "page.html").as_uri()
        return made[make, flags]

    return page_of


class Page:
    def __init__(self, browser, screen):
        self.browser, self.is_phone, self.width = browser, screen == "phone", SCREENS[screen][0]

    def go(self, address):
        self.browser.get("about:blank")
        self.browser.get(address)
        await_frames(self.browser)
        self.js(PROBES)
        return self

    def probe(self, name, *arguments):
        return self.js(f"return probes.{name}(...arguments)", *arguments)

    def written(self):
        return self.probe("written")

    def js(self, code, *arguments):
        return self.browser.execute_script(code, *arguments)

    def all(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def text(self, selector):
        return "\n".join(element.text for element in self.all(selector))

    def view(self):
        return self.js("return [timeline.from, timeline.to]")

    def touch(self, kind, *points):
        fingers = [{"x": x, "y": y, "id": number} for number, (x, y) in enumerate(points)]
        self.browser.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})

    def mouse(self, kind, point, **more):
        self.browser.execute_cdp_cmd(
            "Input.dispatchMouseEvent", {"type": kind, "x": point[0], "y": point[1], **more}
        )

    def drag(self, start, end):
        if self.is_phone:
            self.touch("touchStart", start)
            if start != end:
                self.touch("touchMove", end)
            self.touch("touchEnd")
        else:
            self.mouse("mousePressed", start, button="left", clickCount=1)
            self.mouse("mouseMoved", end, button="left", buttons=1)
            self.mouse("mouseReleased", end, button="left", clickCount=1)
        await_frames(self.browser)

    def press(self, element):
        point = self.probe("middleOf", self.all(element)[0] if isinstance(element, str) else element)
        self.drag(point, point)

    def point(self, lane, part=0.5):
        """On the screen, that far along a row."""
        point = self.probe("pointIn", lane, part)
        await_frames(self.browser)
        return point

    def colour_at(self, lane, part):
        return self.probe("colourAt", *self.point(lane, part))

    def legend(self):
        return self.probe("legend")

    def is_on_screen(self, selector):
        return self.probe("isOnScreen", self.all(selector)[0])

    def search(self, query):
        self.all("#search")[0].send_keys(Keys.CONTROL, "a", Keys.NULL, query)
        await_frames(self.browser)

    def back(self):
        self.browser.back()
        await_frames(self.browser)


@pytest.fixture(params=itertools.product(SCREENS, ["light", "dark"]), ids="-".join)
def show(request, browser, export):
    imitate(browser, *request.param)
    browser.get_log("performance")
    yield lambda make, *flags, at="": Page(browser, request.param[0]).go(export(make, *flags) + at)
    assert browser.get_log("browser") == []
    messages = (json.loads(entry["message"])["message"] for entry in browser.get_log("performance"))
    urls = {m["params"]["request"]["url"] for m in messages if m["method"] == "Network.requestWillBeSent"}
    assert all(url.startswith(("data:", "about:")) or url.endswith("/page.html") for url in urls)


def test_the_first_screen_has_the_host_the_time_and_the_finding_in_plain_words(show):
    page = show(tenants)
    assert page.text("h1") == "Stall report for host secret-host" and page.is_on_screen(".findings li")
    assert page.text(".findings a").splitlines()[0] == "vm1 lost 300.0 ms to another task on the host's CPU"
    assert "globex" in page.text(".findings li") and not re.search(r"\b[a-z]+_[a-z]+\b", page.text("#why"))
    wall = json.loads((GOLDEN / "tsync.json").read_text())["machines"][0]["anchors"][0]["wall_ns"]
    assert re.search(
        time.strftime(r"%Y-%m-%d %H:%M:[\d.]+ UTC", time.gmtime(wall / 1e9)), show(golden).text("#subtitle")
    )


def test_no_exit_goes_by_its_bare_name(show):
    assert "for port I/O ('IO_INSTRUCTION')" in show(storm).text("#why")
    text = show(golden).js("return document.querySelector('main').textContent + data.labels")
    assert "('npf')" in text and not re.search(r"(?<!\(')\b(npf|vintr)\b", text)


def test_a_finding_leads_to_its_moment_with_the_chain_across_guest_and_host(show):
    page = show(tenants)
    page.press(page.all(".findings a")[2])
    assert page.text("#chain li").splitlines() == [
        "shop-50 was held up in vm1",
        "vCPU 0 could not run",
        "backup-300 held host CPU 1 while vCPU 0 was ready to run",
    ]
    first, last = page.view()
    assert 100 * MS < last - first < 300 * MS and page.is_on_screen("canvas")
    written = page.written()
    row_of = {each["text"]: each["y"] for each in written}
    assert [
        round(row_of[number] - row_of[text]) for number, text in [("1", "shop-50"), ("3", "backup-300")]
    ] == [1, 1]
    assert row_of["1"] < row_of["2"] < row_of["3"]


def test_a_chain_is_in_view_among_many_rows(show):
    page = show(crowd)
    names = [each["text"] for each in page.written()]
    assert {"1", "2", "host CPU 95"} <= set(names) and len(names) < 100
    assert any(name.endswith("95 vCPU 0 state") for name in names) and "176 rows" in page.text("#range")


@pytest.mark.parametrize(
    ("make", "flags", "words"),
    [
        (violated, [], "sync of vm1 is violated"),
        (unsynced, [], "sync of vm1 has no error bound"),
        (golden, ["--from", "+0.1s", "--machine", "vm1", "--cpu", "0"], "100.0 ms before .* only vm1.* CPU 0"),
        (golden, ["--from", "+1000s"], "This page is empty"),
        (lossy, [], "Events of host were lost"),
        (in_cycles, [], "No cause could be looked for"),
    ],
)
def test_no_false_all_clear(show, make, flags, words):
    page = show(make, *flags)
    assert re.search(words, page.text(".banner")) and page.is_on_screen(".banner")
    assert "within the sync bound" not in page.text("main") or make is golden
    assert page.all(".findings li") or "see above" in page.text("#why")


def test_a_sound_recording_has_no_banner(show):
    assert show(golden).all(".banner") == []


def test_lost_events_cover_their_whole_stretch(show):
    page = show(lossy)
    colours = [
        page.colour_at("host CPU 1", part) == page.legend()["events lost"] for part in (0.1, 0.2, 0.5, 0.8, 0.9)
    ]
    assert colours == [False, True, True, True, False]
    page.drag(*[page.point("host CPU 1")] * 2)
    assert re.search("lost events.* 400 ms from", page.text("#picked"))


def test_a_blank_guest_row_says_why(show):
    assert "No agent traced inside this VM" in [each["text"] for each in show(crowd).written()]
    assert "Its trace has no clock sync, so it cannot be placed" in [
        each["text"] for each in show(unsynced).written()
    ]


def test_a_link_and_the_back_button_restore_the_view(show):
    page = show(tenants)
    opening = page.view()
    page.press(page.all(".findings a")[2])
    chosen = page.view()
    page.press("#zoom-in")
    page.search("backup")
    page.press(page.all("#steal th button")[-1])
    before, link = page.probe("view"), page.browser.current_url
    while page.js("return new URLSearchParams(location.hash.slice(1)).has('q')"):
        page.back()
    page.back()
    assert page.view() == pytest.approx(chosen, abs=1) and not page.all("#found")[0].is_displayed()
    page.back()
    assert page.view() == pytest.approx(opening, abs=1)
    assert page.go(link).probe("view") == before and all(before)


def test_a_damaged_link_still_opens(show):
    page = show(tenants, at="#case=__proto__&from=9e99&to=x&pick=1@<b>&sort=99_-x&at=data&q=%E0(<b>")
    assert page.view() == page.js("return [0, WHOLE]") and page.all("b") == []


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("Backup", ["globex vCPU 0 state", "vm1 vCPU 0 state", "host CPU 1"]),
        ("300", ["globex vCPU 0 state", "vm1 vCPU 0 state", "host CPU 1"]),
        ("30", []),
        ("globex payroll", ["globex vCPU 0 tasks"]),
        ("io_instruction", ["vm1 vCPU 0 state"]),
    ],
)
def test_search_by_task_pid_vm_and_exit_reason(show, query, rows):
    page = show(tenants, at="#from=0&to=9e9")
    page.search(query)
    assert page.js("return timeline.shown.map((lane) => lane.name)") == rows
    assert page.text("#matches").startswith(f"{len(rows)} of 6 rows match") and "match the search" in page.text(
        "#steal"
    )
    if rows:
        page.press("#next")
        assert query.split()[-1].lower() in page.text("#picked").lower()
        assert (
            page.colour_at(page.js("return timeline.pick.lane.name"), 0.5)
            == page.legend()["found by the search"]
        )


def test_tables_sort_by_size_and_say_what_they_hide(show):
    page = show(crowd)
    table = page.all("#steal table")[1]
    times = "return [...arguments[0].querySelectorAll('td:nth-child(3)')].map((cell) => cell.textContent)"
    page.press(table.find_elements(By.TAG_NAME, "button")[2])
    assert page.js(times, table)[:2] == ["300.0 ms", "1.94 ms"] and len(page.js(times, table)) == 20
    foot = table.find_element(By.XPATH, "following-sibling::p")
    assert foot.text.startswith("20 of 40 rows are shown")
    page.press(foot.find_element(By.TAG_NAME, "button"))
    page.press(table.find_elements(By.TAG_NAME, "button")[2])
    assert page.js(times, table)[::39] == ["1.56 ms", "300.0 ms"] and not foot.is_displayed()
    assert "10 of 25 cases" in page.text("#stalls") and "Only the 25 worst" in page.text("#stalls")


def test_each_section_can_be_reached(show):
    page = show(golden)
    assert len(page.all("nav a")) == len(page.all("section")) >= 6
    for link, section in zip(page.all("nav a"), page.all("section"), strict=True):
        page.press(link)
        assert page.is_on_screen(f"#{section.get_attribute('id')} h2") and page.is_on_screen("nav")


def contrast(one, other):
    def luminance(colour):
        linear = [
            part / 255 / 12.92 if part <= 10 else ((part / 255 + 0.055) / 1.055) ** 2.4 for part in colour
        ]
        return sum(weight * part for weight, part in zip((0.2126, 0.7152, 0.0722), linear, strict=True)) + 0.05

    return max(luminance(one), luminance(other)) / min(luminance(one), luminance(other))


@pytest.mark.parametrize("make", [golden, crowd, in_cycles, tenants, violated])
def test_nothing_is_cut_off_or_too_faint(show, make):
    page = show(make)
    assert (
        page.probe("countBeyond", page.width) == 0
        and page.js("return document.documentElement.scrollWidth") <= page.width
    )
    room = page.js("return timeline.canvas.clientWidth")
    for zoom in (1, 0.001, 0.001):
        page.js("timeline.zoom(arguments[0])", zoom)
        written = sorted(page.written(), key=lambda each: (each["y"], each["x"]))
        assert sum(each["text"].startswith("+") for each in written) >= 1 + (zoom == 1), "the axis is blank"
        for each, following in itertools.pairwise(written):
            assert each["x"] >= 0 and each["x"] + each["width"] <= (
                following["x"] if following["y"] == each["y"] else room
            ), each
            assert contrast(bytes.fromhex(each["ink"][1:]), each["beneath"]) >= 4.5, each
    page.js(Path(run(ROOT / "tests/tools/axe-core").stdout.strip()).read_text())
    found = page.browser.execute_async_script(
        "axe.run({resultTypes: ['violations']}).then((all) => arguments[0](all.violations))"
    )
    assert [(each["id"], each["nodes"][0]["html"]) for each in found] == []


def test_every_colour_is_the_legends(show):
    page = show(tenants)
    legend = page.legend()
    assert page.colour_at("vm1 vCPU 0 state", 0.5) == legend["ready, but kept waiting"]
    assert page.colour_at("host CPU 1", 0.5) == legend["a vCPU's thread"]
    assert page.colour_at("vm1 vCPU 0 tasks", 0.5) == legend["a task"]
    assert len({tuple(colour) for colour in legend.values()}) == len(legend)


def test_a_span_is_read_by_touch_mouse_and_keys(show):
    page = show(tenants)
    page.drag(*[page.point("vm1 vCPU 0 state")] * 2)
    assert re.match(r"vm1 vCPU 0 state: preempted by globex .*; 300 ms from", page.text("#picked"))
    canvas = page.all("canvas")[0]
    canvas.send_keys(Keys.UP)
    assert page.text("#picked").startswith("vm1 vCPU 0 tasks: shop-50")
    canvas.send_keys(Keys.DOWN, Keys.LEFT)
    assert page.text("#picked").startswith("vm1 vCPU 0 state: KVM handles an interrupt of the host")
    canvas.send_keys(Keys.ESCAPE)
    assert page.text("#picked") == ""


def test_a_wheel_or_a_pinch_zooms_and_a_drag_pans(show):
    page = show(golden, at="#from=0&to=9e18")
    _, whole = page.view()
    x, y = page.point("host CPU 1", 0.25)
    if page.is_phone:
        page.touch("touchStart", (x - 10, y), (x + 10, y))
        page.touch("touchMove", (x - 60, y), (x + 60, y))
        page.touch("touchEnd")
    else:
        page.mouse("mouseWheel", (x, y), deltaX=0, deltaY=-900)
        time.sleep(0.3)
    await_frames(page.browser)
    first, last = page.view()
    assert last - first < whole / 2 and first + (last - first) / 4 == pytest.approx(whole / 4, rel=0.03)
    page.drag((x + 100, y), (x, y))
    assert page.view()[0] > first
    page.press("#zoom-all")
    assert page.view() == [0, whole]


def test_a_tooltip_goes_with_its_span(show):
    page = show(tenants)
    page.mouse("mouseMoved", page.point("vm1 vCPU 0 state", 0.7))
    assert page.is_phone or "preempted by globex" in page.text("#tooltip")
    page.js("timeline.show(0, 1e6)")
    assert "globex" not in page.text("#tooltip")
    page.mouse("mouseMoved", (2, 2))
    assert not page.all("#tooltip")[0].is_displayed()


def test_a_stall_of_the_list_is_where_the_analysis_has_it(show):
    page, found = show(golden), tsync_json("analyze", "stalls", GOLDEN)
    page.press("#stalls li a")
    first, last = page.view()
    assert (
        first
        <= found["stalls"][0]["ts"] - found["first_ts"]
        < last
        < first + 3 * found["stalls"][0]["duration_ns"]
    )


def test_a_redraw_touches_only_the_rows_in_view_whatever_their_spans(show):
    count = """let calls = 0; const pen = timeline.painter.pen;
               for (const name of ['fillRect', 'putImageData']) pen[name] = () => calls++;
               timeline.show(0, WHOLE); timeline.painter.draw(timeline); return calls"""
    assert show(storm).js(count) < 100 and show(crowd).js(count) < 150


def test_a_name_stays_text(show):
    page = show(hostile)
    assert "</script><b>-300" in page.text("#details") and page.all("b") == []
