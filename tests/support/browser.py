"""Chromium, as a desktop or as a phone."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

SCREENS = {"desktop": (1366, 800, 1), "phone": (420, 800, 2)}


def start_browser() -> webdriver.Chrome:
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or "chromium"
    flags = "headless disable-gpu disable-background-networking disable-component-update window-size=1400,1000"
    for flag in flags.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    return webdriver.Chrome(service=Service(shutil.which("chromedriver") or "chromedriver"), options=options)


def imitate(browser: webdriver.Chrome, screen: str, scheme: str) -> None:
    width, height, density = SCREENS[screen]
    metrics = {"width": width, "height": height, "deviceScaleFactor": density, "mobile": screen == "phone"}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    browser.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": screen == "phone"})
    browser.execute_cdp_cmd(
        "Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
    )


def await_frames(browser: webdriver.Chrome) -> None:
    browser.execute_async_script(
        "requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(arguments[0])))"
    )
