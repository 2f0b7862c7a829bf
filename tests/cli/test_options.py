"""No option is silently ignored."""

from pathlib import Path

import pytest
import synthetic_data

from nlpkit import api
from nlpkit.recipe import Recipe


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("classify -i a -i b", "--input"),
        ("classify -ia --input=b", "--input"),
        ("classify --output= good", "--output"),
        ("convert classify a --text-column a --text-column b", "--text-column"),
        ("check classify a --header --no-header", "--no-header"),
        ("recipe run sst2 --seed 1 --seed 2", "--seed"),
        ("train tag a -o m --set layers=1 --set layers=2", "layers"),
        ("train tag a -o m --set seed=1 --seed 2", "seed"),
        ("train tag a -o m --teacher-label A=B", "--teacher"),
        ("train tag a -o m --label-column x", "--label-column"),
        ("train regress a -o m --label-column x --value-column y", "--value-column"),
        ("train tag a -o m --set vector_size=8", "--vectors"),
        ("train tag a -o m --set nonlinearity=relu", "cell=rnn"),
        ("train tag a -o m --dev b --set dev_share=0.2", "dev_share"),
        ("train tag a -o - --resume", "--resume"),
        ("train translate -o m --teacher t --unlabelled a --target b", "--target"),
        ("train classify -o m --teacher t --unlabelled a --text-column x", "--text-column"),
        ("evaluate {classify} a --date-order day-first", "--date-order"),
        ("classify -m {classify} --sheet one good", "--sheet"),
        ("classify -m {classify} --delimiter tab", "--delimiter"),
        ("classify -m {classify} --encoding gbk good", "--encoding"),
        ("tag -m {ner} --tag-column XPOS good", "--tag-column"),
        ("tag -m {ner} --pretokenized -i a.conllu", "--pretokenized"),
        ("forecast -m {forecast} a --plot x.doc", "x.doc"),
        ("forecast -m {forecast} a --plot x.png -o ./x.png", "x.png"),
        ("recipe run long-memory -o x.doc", "x.doc"),
        ("recipe run long-memory --preset fast", "--preset"),
        ("recipe run long-memory --resume", "--resume"),
    ],
)
def test_an_unusable_option_is_a_usage_error(run_cli, get_model_path, command, expected):
    models = {
        model_name: get_model_path(model_name) for model_name in ("classify", "ner", "forecast")
    }
    result = run_cli(*(argument.format(**models) for argument in command.split()), status=2)
    assert expected in result.stderr
    assert not list(Path().iterdir())


def test_the_plot_format_follows_the_extension(run_cli, get_model_path):
    Path("in.csv").write_text(
        "\n".join(["level", *map(str, synthetic_data.create_examples("forecast", 23))])
    )
    for name, signature in {"x.jpg": b"\xff\xd8\xff", "x.PDF": b"%PDF"}.items():
        run_cli("forecast", "-m", get_model_path("forecast"), "in.csv", "--plot", name)
        assert Path(name).read_bytes().startswith(signature)


def test_generate_reads_prompts_from_standard_input(run_cli, get_model_path):
    result = run_cli(
        "generate", "-m", get_model_path("lm"), "-i", "-", "--max-tokens", 1, stdin="Zoe\nIda\n"
    )
    assert [line[:3] for line in result.stdout.splitlines()] == ["Zoe", "Ida"]


def test_classify_takes_a_delimiter(run_cli, get_model_path):
    Path("in.csv").write_text("id|text\n1|great, great\n2|awful, awful\n")
    result = run_cli(
        "classify", "-m", get_model_path("classify"), "-i", "in.csv", "--delimiter", "|"
    )
    assert result.stdout.split()[::2] == ["positive", "negative"]


def test_user_config_and_preset_override_the_recipe(tmp_path, monkeypatch):
    (tmp_path / "sst2").mkdir()
    for split in "train", "dev", "test":
        (tmp_path / f"sst2/stsa.binary.{split}").write_text(f"0 dull {split}\n1 fine {split}\n")
    config = tmp_path / "config.toml"
    config.write_text('preset = "fast"\nlayers = 2\ncell = "gru"\n')
    arguments = {}

    def record_arguments(*_, **keywords):
        arguments.update(keywords)
        raise KeyboardInterrupt

    monkeypatch.setattr(api, "train", record_arguments)
    settings = {"layers": 3, "cell": "lstm", "clip_norm": 2, "hidden_size": 500}
    recipe = Recipe("custom", "sst2", preset="accurate", settings=settings)
    with pytest.raises(KeyboardInterrupt):
        recipe.run({"cell": "rnn"}, str(tmp_path / "m"), str(tmp_path), config=config)
    expected = {"preset": "fast", "layers": 2, "cell": "rnn", "clip_norm": 2, "hidden_size": None}
    assert {name: arguments.get(name) for name in expected} == expected
