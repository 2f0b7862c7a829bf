"""The server's page in headless Chromium (Debian's packages chromium and chromium-driver)."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait
from server_process import start_server

import nlpkit

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>&amp;</script>'
_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage"
)


@pytest.fixture(scope="module")
def browser():
    browser_path, driver_path = shutil.which("chromium"), shutil.which("chromedriver")
    if not (browser_path and driver_path):
        pytest.skip("chromium and chromedriver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = browser_path
    for flag in _FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):  # root cannot use it
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver_path)) as driver:
        yield driver


def find_elements(browser, selector):
    return browser.find_elements(By.CSS_SELECTOR, selector)


def get_texts(browser, selector):
    return [element.get_property("textContent") for element in find_elements(browser, selector)]


def submit_text(browser, server, text):
    """Paste `text`, since ChromeDriver cannot type an emoji, and wait for its result."""
    browser.get(f"http://127.0.0.1:{server.port}/")
    WebDriverWait(browser, 60, 0.05).until(lambda _: browser.title != "nlpkit")
    browser.execute_script("document.getElementById('text').value = arguments[0]", text)
    find_elements(browser, "button")[0].click()
    WebDriverWait(browser, 60, 0.05).until(lambda _: find_elements(browser, "#output *"))
    assert find_elements(browser, "#output :is(img, b, script, .error)") == []
    assert browser.get_log("browser") == []  # no script error, and no blocked or failed load


def test_entities_are_marked_and_markup_stays_text(browser, get_model_path):
    text = f"😀😀 {MARKUP}. Mira Holt left Oslo."
    entities = nlpkit.load(get_model_path("ner"))(text).entities
    with start_server(get_model_path("ner")) as server:
        submit_text(browser, server, text)
    assert get_texts(browser, "mark") == [entity.text + entity.label for entity in entities] != []
    browser.execute_script("document.querySelectorAll('small').forEach(label => label.remove())")
    assert get_texts(browser, "#output .text") == [text]


def test_scores_and_evidence_are_shown_and_a_label_stays_text(browser, get_model_path, tmp_path):
    classifier, text = nlpkit.load(get_model_path("classify")), f"The film is great. {MARKUP}"
    classifier.model.metadata.labels = ["<b>bad</b>", "<b>good</b>"]
    classifier.save(tmp_path / "model")
    result = nlpkit.load(tmp_path / "model")(text, explain=True)
    with start_server(tmp_path / "model") as server:
        submit_text(browser, server, text)
    assert get_texts(browser, ".predicted td") == [result.label, "", f"{result.score:.3f}"]
    assert sorted(get_texts(browser, "mark")) == sorted(e.text for e in result.evidence) != []
    assert get_texts(browser, "#output .text") == [text]


def test_typing_shows_the_translation(browser, get_model_path):
    with start_server(get_model_path("translate")) as server:
        browser.get(f"http://127.0.0.1:{server.port}/")
        find_elements(browser, "textarea")[0].send_keys("Two.")
        script = "return document.querySelector('#output .text')?.textContent"
        WebDriverWait(browser, 60, 0.05).until(lambda _: browser.execute_script(script) == "zwei.")
