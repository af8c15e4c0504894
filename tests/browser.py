"""Chromium, a table with awkward names, and a check that a page shows all of its text."""

import re
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from truthserum.tables import Table
from truthserum_training.dataset.preparing import prepare

VIEWS = {"wide": ("screen", 1280), "phone": ("screen", 390), "a4": ("print", 703)}
"""A4 is 210 mm wide, less the pages' margins of 12 mm."""

LLAMAS = ["meta-llama/Llama-3.1-70B-Instruct", "meta-llama/Llama-3.1-8B-Instruct"]
LONG_CLASSES = [f"customer_support_request_about_billing_{topic}" for topic in ("refund", "invoice", "tax")]

_OUT_OF_SIGHT = """scrollable => {
  const found = [], width = document.documentElement.clientWidth, range = document.createRange();
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const text = texts.currentNode, parent = text.parentElement;
    if (!text.data.trim() || parent.closest(`svg, option, details:not([open]), ${scrollable}`)) continue;
    range.selectNodeContents(text);
    const box = range.getBoundingClientRect(), cell = parent.closest("td, th, dd") ?? document.body;
    const room = cell.getBoundingClientRect();
    if (!box.width || box.left < room.left - 1 || box.right > Math.min(width, room.right) + 1)
      found.push(text.data.trim());
  }
  return found;
}"""


@contextmanager
def chromium():
    if (program := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser


def show(page, view):
    media, width = VIEWS[view]
    page.emulate_media(media=media)
    page.set_viewport_size({"width": width, "height": 800})


def out_of_sight(page, view, scrollable="[hidden]"):
    """The texts that are hidden, or that run past their cell or the page, in one of the VIEWS."""
    show(page, view)
    return page.evaluate(_OUT_OF_SIGHT, scrollable)


def run_together(page):
    """The places where one sentence follows another with no space, as a template's trimmed line can cause."""
    return re.findall(r"\w*[a-z”%)]\.[A-Z“]\w*", page.inner_text("body"))


def awkward_rows(count, classes=LONG_CLASSES, seed=0):
    """Support tickets with two outside voters and six numbers. Every name is long, and like another."""
    random = np.random.default_rng(seed)
    rows = []
    for number in range(count):
        truth = number % len(classes)
        row = {
            f"minutes_since_the_customers_last_contact_{channel}": round(random.normal(truth / 3), 2)
            for channel in ("mail", "chat", "phone", "shop", "post", "forum")
        }
        for voter, skill in zip(LLAMAS, (0.7, 0.4), strict=True):
            row[voter] = classes[truth if random.random() < skill else random.integers(len(classes))]
        rows.append(row | {"topic": classes[truth]})
    return rows


def awkward_dataset(count, classes=LONG_CLASSES):
    return prepare(Table.from_rows(awkward_rows(count, classes)), target="topic", votes=LLAMAS)
