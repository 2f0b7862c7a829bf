"""The HTTP interface of `nlpkit serve`."""

import asyncio
import json
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from server_process import start_server
from starlette.testclient import TestClient

import nlpkit
from nlpkit.inference.pipeline import Options
from nlpkit.server import create_app
from nlpkit.server.app import Service
from nlpkit.server.batcher import Batcher
from nlpkit.server.requests import MAX_BODY_BYTES, MAX_TEXT_COUNT

TEXTS = ["Mira Holt left Oslo.", "", "好 \x1b 😀 Ada saw Lima."]


@pytest.fixture(scope="module")
def server(get_model_path):
    with start_server(get_model_path("ner"), "--allowed-host", "tagger.test") as server:
        yield server


def create_client(model_path, **options):
    return TestClient(create_app(nlpkit.load(model_path), **options), "http://localhost")


@pytest.mark.parametrize(
    ("command", "model_name"),
    [("tag", "ner"), ("classify",) * 2, ("regress",) * 2, ("translate",) * 2],
)
def test_results_are_the_objects_of_json_lines(run_cli, get_model_path, command, model_name):
    path = get_model_path(model_name)
    lines = run_cli(command, "-m", path, "--format", "jsonl", *TEXTS).stdout.splitlines()
    response = create_client(path).post("/predict", json={"texts": TEXTS})
    assert response.json() == {"results": list(map(json.loads, lines))}


def test_a_request_overrides_the_default_options(get_model_path):
    client = create_client(get_model_path("translate"), n_best=2)
    for options, count in ({}, 2), ({"n_best": 3}, 3):
        (result,) = client.post("/predict", json={"texts": ["Two."], **options}).json()["results"]
        assert len(result["alternatives"]) == count
    response = client.post("/predict", json={"texts": ["Two."], "beam": 1})
    assert (response.status_code, "beam=1" in response.json()["error"]) == (400, True)


def test_health_and_info(server):
    assert server.send_request("/health") == (200, {"status": "ok"})
    status, info = server.send_request("/info")
    assert (status, info["task"], "PER" in info["labels"]) == (200, "tag", True)
    assert server.send_request("/predict", {"texts": []}) == (200, {"results": []})


@pytest.mark.parametrize(
    ("body", "status", "fact"),
    [
        (b"", 400, "texts"),
        (b'{"texts": ["a"', 400, "truncated"),
        (b'{"texts": ["\xff"]}', 400, "UTF-8"),
        (b'{"texts": ["\\ud800 a"]}', 400, "texts"),
        (b'{"texts": ' + b"[" * 100_000, 400, "texts"),
        (b'["a"]', 400, "array"),
        ({"text": "a"}, 400, "texts"),
        ({"texts": "a"}, 400, "str"),
        ({"texts": ["a", 1]}, 400, "[1]"),
        ({"texts": ["a"], "color": 1}, 400, "'color'"),
        ({"texts": ["a"] * (MAX_TEXT_COUNT + 1)}, 413, f"{MAX_TEXT_COUNT:,}"),
        ({"texts": ["a" * 5 * MAX_BODY_BYTES]}, 413, f"{MAX_BODY_BYTES:,}"),
    ],
    ids=range(12),
)
def test_an_invalid_request_gets_its_cause(server, body, status, fact):
    actual_status, content = server.send_request("/predict", body)
    assert (actual_status, fact in content["error"]) == (status, True), content


def test_a_chunked_body_is_limited(server):
    chunks = (b" " * 65536 for _ in range(MAX_BODY_BYTES // 65536 + 1))
    assert server.send_request("/predict", chunks)[0] == 413


def test_unknown_paths_and_methods_are_json_errors(server):
    assert server.send_request("/page.html")[0] == 404
    assert server.send_request("/predict")[0] == 405


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:1", 200), ("[::1]:1", 200), ("Tagger.test", 200), ("other.test", 403), ("[", 403)],
)
def test_the_host_header_is_validated(server, host, status):
    assert server.send_request("/info", headers={"Host": host})[0] == status
    assert server.send_request("/predict", {"texts": []}, {"Host": host})[0] == status


def test_a_form_from_a_browser_is_refused(server):
    headers = {"Origin": "http://other.test", "Content-Type": "text/plain"}
    assert server.send_request("/predict", {"texts": []}, headers)[0] == 415


@pytest.mark.parametrize("model_name", ["transcribe", "forecast", "lm", "motion"])
def test_only_models_of_text_are_served(run_cli, get_model_path, monkeypatch, model_name):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    run_cli("serve", get_model_path(model_name), "--port", 0, status=2)


def test_a_port_in_use_is_an_error(run_cli, server, get_model_path, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    result = run_cli("serve", get_model_path("ner"), "--port", server.port, status=1)
    assert str(server.port) in result.stderr


def test_a_missing_extra_prints_the_install_command(run_cli, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("nlpkit.server")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.delattr(nlpkit, "server")
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert '".[serve]"' in run_cli("serve", "en-ner", status=1).stderr


def test_concurrent_clients_get_their_own_results(server):
    requests = [[f"Ada left Oslo {i} {j}." for j in range(1 + i % 3)] for i in range(64)]
    requests.append([f"Ada {i}" for i in range(1000)])  # several batches
    with ThreadPoolExecutor(16) as executor:
        responses = executor.map(lambda t: server.send_request("/predict", {"texts": t}), requests)
        assert [[r["text"] for r in content["results"]] for _, content in responses] == requests


def test_jobs_are_batched_by_options_and_fail_separately():
    batches = []

    def predict(texts, options):
        batches.append(texts)
        return [options // int(text) for text in texts]

    async def submit_jobs():
        batcher, jobs = Batcher(predict), [(["1", "2"], 6), (["1"], 8), (["3"], 6), (["0"], 8)]
        futures = (batcher.submit_texts(*job) for job in jobs)
        return await asyncio.gather(*futures, return_exceptions=True)

    *results, error = asyncio.run(submit_jobs())
    assert (results, type(error)) == ([[6, 3], [8], [2]], ZeroDivisionError)
    assert batches[:2] == [["1", "2", "3"], ["1", "0"]]


def test_a_failure_logs_no_text(caplog):
    app = Service(lambda texts, _: [int(texts[0])], Options(), {}).create_app()
    response = TestClient(app, "http://localhost").post("/predict", json={"texts": ["secret"]})
    assert response.status_code == 500
    assert "ValueError" in caplog.text
    assert "secret" not in caplog.text + response.text


def wait_until_refused(port):
    for _ in range(600):
        with socket.socket() as client:
            if client.connect_ex(("127.0.0.1", port)):
                return
        time.sleep(0.05)
    raise TimeoutError


def test_sigterm_finishes_a_request_and_nothing_is_logged(get_model_path):
    body = json.dumps({"texts": ["Ada left Oslo."]}).encode()
    with start_server(get_model_path("ner")) as server, server.connect() as connection:
        connection.request("POST", "/predict?Ada", body[:5], {"Content-Length": len(body)})
        assert server.send_request("/predict", {"texts": "Ada"})[0] == 400
        server.process.send_signal(signal.SIGTERM)
        wait_until_refused(server.port)
        connection.send(body[5:])
        (result,) = json.loads(connection.getresponse().read())["results"]
        assert result["entities"][0]["text"] == "Ada"
        assert (server.process.wait(60), server.process.stdout.read()) == (0, "")


def test_only_the_server_may_name_a_file(get_model_path, tmp_path):
    (rules_path := tmp_path / "rules.csv").write_text("label,phrase\nCODE,zq7\n")
    body = {"texts": ["Ada saw zq7."]}
    client = create_client(get_model_path("ner"), rules=rules_path)
    response = client.post("/predict", json=body | {"rules": str(rules_path)})
    assert (response.status_code, "'rules'" in response.json()["error"]) == (400, True)
    assert "[CODE]" in client.post("/predict", json=body | {"redact": True}).text
    assert "rules" not in client.get("/info").text
