from html.parser import HTMLParser

import pytest
import synthetic_data

import nlpkit

HTML_TEXT = "<script>alert(1)</script><img src=//example.org>"


class ParsedPage(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def create_report(get_model_path, tmp_path):
    def write_report(model_name, examples):
        evaluation = nlpkit.evaluate(
            get_model_path(model_name), examples, report=tmp_path / "report.html"
        )
        return evaluation, ParsedPage(tmp_path / "report.html")

    return write_report


@pytest.mark.parametrize("model_name", synthetic_data.SYNTHETIC_TASKS)
def test_every_task_has_a_self_contained_report(create_report, model_name):
    evaluation, page = create_report(
        model_name, synthetic_data.create_examples(model_name, 30, seed=3)
    )
    assert evaluation.format_summary()[0] in page.text
    assert "svg" in page.tags
    assert all(link.startswith("#") for link in page.links)


@pytest.mark.parametrize(
    ("model_name", "mispredicted_example", "heading"),
    [
        ("classify", (f"The film is great. {HTML_TEXT}", "negative"), "Most confident errors"),
        ("classify", ("The film is great.", HTML_TEXT), "Confusion matrix"),
        ("ner", (["Ada", HTML_TEXT, "Oslo"], ["B-LOC", "O", "B-PER"]), "Most confident errors"),
        ("translate", ("one two", HTML_TEXT), "Worst outputs"),
        ("regress", (HTML_TEXT, 50.0), "Largest errors"),
    ],
)
def test_errors_are_listed_with_html_escaped(
    create_report, model_name, mispredicted_example, heading
):
    _, page = create_report(
        model_name, [*synthetic_data.create_examples(model_name, 10, seed=3), mispredicted_example]
    )
    assert heading in page.text
    assert "Example 11" in page.text
    assert HTML_TEXT in page.text
    assert {"script", "img"}.isdisjoint(page.tags)
