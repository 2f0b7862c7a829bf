"""spaCy's entity recognizer behind the HTTP stack and the batching of `nlpkit serve`.

Usage: python -m benchmarks.systems.spacy_server SPACY_MODEL
"""

import sys

import spacy

from benchmarks.systems.spacy_ner import _use_fast_kernels
from nlpkit.inference.pipeline import Options
from nlpkit.server.app import Service
from nlpkit.server.run import open_listener, run_app


def main() -> None:
    _use_fast_kernels()
    nlp = spacy.load(sys.argv[1])
    if "tok2vec" in nlp.pipe_names and "ner" in nlp.get_pipe("tok2vec").listening_components:
        nlp.select_pipes(enable=["tok2vec", "ner"])
    else:
        nlp.select_pipes(enable=["ner"])

    def predict(texts: list[str], options: Options) -> list[dict[str, object]]:
        """Return only the entities, which is less output than nlpkit's."""
        return [
            {
                "text": text,
                "entities": [
                    {"text": e.text, "label": e.label_, "start": e.start_char, "end": e.end_char}
                    for e in document.ents
                ],
            }
            for text, document in zip(texts, nlp.pipe(texts, batch_size=256), strict=True)
        ]

    run_app(Service(predict, Options(), {}).create_app(), open_listener("127.0.0.1", 0))


if __name__ == "__main__":
    main()
