"""Rendering the report as one self-contained HTML page."""

from collections import Counter
from importlib.resources import files
from pathlib import Path

import jinja2

from nlpkit.evaluation.report.charts import plot_calibration, plot_training_curve
from nlpkit.evaluation.report.error_analysis import ErrorAnalysis
from nlpkit.evaluation.result import Evaluation
from nlpkit.files import AnyPath, open_output
from nlpkit.inference.model import ModelMetadata
from nlpkit.text.escaping import escape_control_characters
from nlpkit.text.html import format_segments_as_html

_MAX_CONFUSION_LABELS = 30


def write_report(
    path: AnyPath,
    metadata: ModelMetadata,
    corpus_name: str,
    evaluation: Evaluation,
    analysis: ErrorAnalysis | None,
) -> None:
    analysis, charts = analysis or ErrorAnalysis("", []), {}
    if history := metadata.training.get("history"):
        charts["Training"] = plot_training_curve(history, evaluation.metric)
    if analysis.confidences and analysis.confidences.scores.size:
        charts["Calibration"] = plot_calibration(analysis.confidences)
    confusion = analysis.entity_confusion or evaluation.details.get("confusion", {})
    label_counts = Counter({label: sum(row.values()) for label, row in confusion.items()})
    for row in confusion.values():
        label_counts.update(row)

    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["escape_controls"] = escape_control_characters
    environment.filters["format_segments"] = format_segments_as_html
    template = files("nlpkit.evaluation.report").joinpath("page.html").read_text("utf-8")
    page = environment.from_string(template).render(
        corpus_name=Path(corpus_name).name,
        task=metadata.task,
        summary=evaluation.format_summary(),
        coverage=evaluation.format_coverage(),
        details=evaluation.details,
        charts=charts | dict(analysis.charts),
        confusion=confusion,
        labels=sorted(label for label, _ in label_counts.most_common(_MAX_CONFUSION_LABELS)),
        max_label_count=_MAX_CONFUSION_LABELS,
        analysis=analysis,
    )
    with open_output(path) as file:
        file.write(page.encode(errors="replace"))
