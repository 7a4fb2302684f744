"""The HTML page, in Chromium."""

import json
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.common.by import By

from tests.support.programs import GOLDEN, tsync, tsync_json
from tests.support.vcpu_story import Story


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = "headless disable-gpu disable-background-networking disable-component-update window-size=1366,900"
    for flag in flags.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
    yield driver
    driver.quit()


@pytest.fixture
def show(browser, tmp_path):
    def open_page(recording):
        tsync("export", recording, "-o", tmp_path / "page.html")
        browser.get_log("performance")
        browser.get((tmp_path / "page.html").as_uri())
        return browser

    yield open_page
    assert browser.get_log("browser") == []
    messages = (json.loads(entry["message"])["message"] for entry in browser.get_log("performance"))
    urls = {m["params"]["request"]["url"] for m in messages if m["method"] == "Network.requestWillBeSent"}
    assert {url for url in urls if not url.startswith("data:")} == {(tmp_path / "page.html").as_uri()}


def view(page):
    return page.execute_script("return [timeline.from, timeline.to]")


def test_the_wheel_zooms_and_a_drag_pans(show):
    page = show(GOLDEN)
    canvas = page.find_element(By.ID, "canvas")
    _, whole = view(page)
    ActionChains(page).scroll_from_origin(ScrollOrigin.from_element(canvas), 0, -600).pause(0.3).perform()
    first, last = view(page)
    assert last - first < whole / 2
    ActionChains(page).drag_and_drop_by_offset(canvas, -100, 0).perform()
    assert view(page)[0] > first
    page.find_element(By.ID, "zoom-all").click()
    assert view(page) == [0, whole]


def hover_over_worst_stall(page):
    page.find_element(By.XPATH, "//h2[.='Longest stalls']/..//a").click()
    canvas = page.find_element(By.ID, "canvas")
    top = page.execute_script(
        "return timeline.lanes.find(l => l.isState && l.vcpu === timeline.chosen.vcpu).top"
    )
    ActionChains(page).move_to_element_with_offset(canvas, 75, top + 8 - canvas.size["height"] // 2).perform()
    return page.find_element(By.ID, "tooltip").text


def test_a_click_goes_to_the_stall_and_hovering_tells_of_it(show):
    page = show(GOLDEN)
    found = tsync_json("analyze", "stalls", GOLDEN)
    worst = found["stalls"][0]
    assert worst["stolen_by"][0]["comm"] in hover_over_worst_stall(page)
    first, last = view(page)
    assert first <= worst["ts"] - found["first_ts"] < last < first + 3 * worst["duration_ns"]


def test_a_name_stays_text(show, tmp_path):
    page = show(Story(1, thief="</script><b>").host.write(tmp_path / "trace.dat"))
    assert "</script><b>-300" in page.find_element(By.ID, "details").text
    assert page.find_elements(By.TAG_NAME, "b") == []
