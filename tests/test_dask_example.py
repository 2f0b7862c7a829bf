import json
from pathlib import Path

import synthetic_data

import nlpkit


def test_bulk_prediction_on_a_local_cluster(run_python, get_model_path, tmp_path):
    texts = synthetic_data.create_inputs("classify", 60)
    for shard in range(3):
        (tmp_path / f"{shard}.txt").write_text("\n".join(texts[20 * shard : 20 * shard + 20]))
    example = Path(__file__).parents[1] / "examples" / "dask_bulk.py"
    run_python(example, get_model_path("classify"), tmp_path / "*.txt", tmp_path / "out")
    shards = sorted((tmp_path / "out").iterdir())
    actual = [json.loads(line) for shard in shards for line in shard.read_text().splitlines()]
    synthetic_data.assert_close(
        actual, synthetic_data.predict_dicts(nlpkit.load(get_model_path("classify")), texts)
    )
