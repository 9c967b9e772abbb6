"""Webhooks, against receivers on loopback. The tests end jobs as a worker does."""

import io
import json
import logging
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import trustme
from standardwebhooks import Webhook, WebhookVerificationError

import retentia
from retentia.backend.webhooks import courier, sending
from retentia.cli import main
from retentia.shared.db import jobs, webhooks
from retentia.shared.jobs import Ending, Slot
from retentia.shared.results.events import Concluded
from support.deployment import Deployment, command
from support.programs import free_port, wait_for
from support.receiver import URL_TOKEN, Receiver


@pytest.fixture
def api(start_api):
    return start_api(lease_seconds=2)


@pytest.fixture
def receive():
    with ExitStack() as stack:
        yield lambda *answers, **options: stack.enter_context(Receiver(*answers, **options))


def writing(api):
    return api.app.state.services.database.writing()


def add(api, receiver, **more):
    return api.post("/webhooks", json={"name": "Chat", "url": receiver.url, **more}).raise_for_status().json()


def model_of(api, name="Parts"):
    return api.post("/models", json={"preset": "demo", "name": name}).json()["id"]


def drift(api, model, *days):
    with writing(api) as session:
        for day in days:
            webhooks.tell_about_model(session, "drift", model, str(day), f"day {day} has drifted.")


def log(api, webhook):
    return api.get("/deliveries", params={"webhook_id": webhook["id"], "limit": 200}).json()["items"]


def settled(api, webhook):
    wait_for(lambda: all(one["status"] != "pending" for one in log(api, webhook)), "the queue to empty")
    return log(api, webhook)


def claim(api):
    with writing(api) as session:
        return jobs.claim(session, "worker", Slot(("runs", "updates", "labels")), 600, jobs.ready(session))


def end(api, lease, outcome="completed", error=None, **result):
    usual = {"is_new": True, "summary": "About secret-sample.png", "batch": "secret-batch", "repeated": 0}
    with writing(api) as session:
        jobs.report(session, lease, [Concluded(**usual | result)] if result else [])
        jobs.release(session, lease, Ending(outcome=outcome, error=error))


def test_each_event_is_signed_suits_slack_and_has_no_sample(api, receive):
    webhook, model = add(api, receiver := receive()), model_of(api, "<!channel> & Zoë")
    few = add(api, picky := receive(), events=["drift"])
    for ending in (
        {"version": 1, "ship": True, "live": 1},
        {"version": 1, "ship": True, "is_new": False},
        {"version": 2, "ship": False},
        {"outcome": "failed", "error": "secret-sample.png cannot be read."},
    ):
        api.post(f"/models/{model}/updates", json={"source": "images.npz"}).raise_for_status()
        end(api, claim(api), **ending)
    drift(api, model, 1, 1), drift(api, model, 1), drift(api, "gone", 1)
    experiment = api.post("/experiments", json={"name": "Sweep", "seeds": [0, 1]}).json()
    end(api, claim(api), "failed", "Row 7 says secret-cell."), end(api, claim(api))

    assert len(settled(api, webhook)) == 6 and len(settled(api, few)) == 1
    events = receiver.events(6)
    types = ["version.shipped", "version.kept_back", "job.failed", "drift", "job.failed", "experiment.finished"]
    assert [one["type"] for one in events] == types and picky.events(1)[0]["type"] == "drift"
    assert events[0]["text"] == "Model &lt;!channel&gt; &amp; Zoë: version 1 is live."
    assert events[1]["data"].items() >= {"model_id": model, "model": "<!channel> & Zoë", "version": 2}.items()
    counts = {"completed": 1, "failed": 1, "cancelled": 0}
    assert events[5]["data"] == {"experiment_id": experiment["id"], "experiment": "Sweep"} | counts
    for one in receiver.received:
        assert Webhook(webhook["secret"]).verify(one.body, one.headers) == one.json and b"secret" not in one.body
        with pytest.raises(WebhookVerificationError):
            Webhook(few["secret"]).verify(one.body, one.headers)

    api.post(f"/runs/{events[4]['data']['run_id']}/resume"), end(api, claim(api))
    assert receiver.events(7)[6]["text"] == "Experiment Sweep has finished. Runs: 2 completed."
    api.post(f"/experiments/{api.post('/experiments', json={}).json()['id']}/cancel").raise_for_status()
    assert api.delete(f"/models/{model}").status_code == 204 and len(log(api, webhook)) == 7


def test_a_version_that_waits_for_a_person_has_not_shipped(api, receive):
    add(api, receiver := receive())
    api.post(f"/models/{model_of(api)}/updates", json={"source": "images.npz"})
    end(api, claim(api), version=2, ship=True, live=1)
    (event,) = receiver.events(1)
    assert event["type"] == "version.kept_back" and "waits for a person" in event["text"]


def test_two_apis_send_each_event_once_and_a_silent_receiver_holds_up_no_other(start_api, database_url, receive):
    first, second = (start_api(database_url=database_url, lease_seconds=2) for _ in range(2))
    (silent := receive()).may_answer.clear()
    stuck, webhook, model = add(first, silent), add(second, receiver := receive()), model_of(first)
    first.post("/experiments", json={"seeds": list(range(6))})
    leases = [claim(first) for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda lease: end(second, lease), leases))
        list(pool.map(lambda api: drift(api, model, *range(20)), [first, second, first]))
    assert [one["status"] for one in settled(first, webhook)] == ["delivered"] * 21
    assert len({one.headers["webhook-id"] for one in receiver.received}) == len(receiver.received) == 21
    assert [one["type"] for one in receiver.events(21)] == ["experiment.finished"] + ["drift"] * 20
    assert len(silent.events(1)) >= 1 and all(one["status"] == "pending" for one in log(first, stuck))
    assert second.delete(f"/webhooks/{stuck['id']}").status_code == 204
    silent.may_answer.set()
    assert first.get("/deliveries").json()["total"] == 21


def test_retries_redirects_and_a_receiver_that_wants_no_more(api, receive, monkeypatch):
    monkeypatch.setattr(courier, "RETRY_SECONDS", (0, 0))
    elsewhere, model = receive(), model_of(api)
    webhook = add(api, receiver := receive((500, {}), *[(307, {"Location": elsewhere.url})] * 2))
    drift(api, model, 1)
    (failed,) = settled(api, webhook)
    assert (failed["status"], failed["attempts"]) == ("failed", 3) and "not followed" in failed["outcome"]
    again = api.post(f"/deliveries/{failed['id']}/retry").json()
    assert (again["status"], again["attempts"], again["outcome"]) == ("delivered", 4, "200 OK.")
    assert {(one.headers["webhook-id"], one.body) for one in receiver.received} == {
        (failed["id"], receiver.received[0].body)
    }
    assert not elsewhere.received

    receiver.answers.append((410, {}))
    drift(api, model, 2)
    assert "paused" in settled(api, webhook)[0]["outcome"] and not api.get("/webhooks").json()[0]["is_active"]
    drift(api, model, 3)
    assert len(log(api, webhook)) == 2 and api.post(f"/webhooks/{webhook['id']}/test").status_code == 409

    api.patch(f"/webhooks/{webhook['id']}", json={"is_active": True})
    receiver.answers.append((429, {"Retry-After": 3000}))
    drift(api, model, 4, 5)
    wait_for(lambda: log(api, webhook)[1]["attempts"], "the attempt")
    assert courier.Courier(api.app.state.services.database).due() == [] and log(api, webhook)[0]["attempts"] == 0


def test_what_was_queued_outlasts_a_restart_and_the_log_is_bounded(start_api, receive, monkeypatch):
    monkeypatch.setattr(courier, "LOG_LENGTH", 3), monkeypatch.setattr(courier, "QUEUE_LENGTH", 6)
    api = start_api(lease_seconds=2)
    webhook, model = add(api, receiver := receive()), model_of(api)
    api.__exit__(None, None, None)
    drift(api, model, *range(9))
    api = start_api(lease_seconds=2)
    assert [one["text"][-14] for one in settled(api, webhook)] == ["8", "7", "6"]
    assert [one["text"][-14] for one in receiver.events(7)] == list("0345678")


def test_failures_are_told_in_our_own_words_and_nothing_shows_the_token_or_the_secret(
    api, receive, monkeypatch, caplog, tmp_path
):
    caplog.set_level(logging.INFO)
    (authority := trustme.CA()).issue_cert("127.0.0.1").configure_cert(tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
    webhook, secure, silent = add(api, refusing := receive((403, {}))), receive(tls=tls), receive()
    path = f"/webhooks/{webhook['id']}"

    def outcome(url):
        assert api.patch(path, json={"url": url}).json()["secret"] is None
        return api.post(f"{path}/test", params={"wait": 60}).json()["outcome"]

    assert outcome(refusing.url) == "403 Forbidden."
    assert "No connection" in outcome(f"http://127.0.0.1:{free_port()}/{URL_TOKEN}")
    assert "not trusted" in outcome(secure.url) and not secure.received
    authority.cert_pem.write_to_path(tmp_path / "ca.pem"), monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    renewed = api.patch(path, json={"new_secret": True}).json()["secret"]
    assert outcome(secure.url.replace("//", f"//user:{URL_TOKEN}@")) == "200 OK." and renewed != webhook["secret"]
    assert Webhook(renewed).verify(secure.received[0].body, secure.received[0].headers)["type"] == "test"
    assert api.get("/webhooks").json()[0]["origin"] == secure.origin
    silent.may_answer.clear(), monkeypatch.setattr(sending, "TIMEOUT_SECONDS", 0.2)
    assert "No answer within" in outcome(silent.url)

    shown = [api.get(one).text for one in ("/webhooks", "/deliveries", "/record", "/metrics")] + [caplog.text]
    for url in (
        f"ftp://127.0.0.1/{URL_TOKEN}",
        f"127.0.0.1/{URL_TOKEN}",
        f"http://127.0.0.1:99999/{URL_TOKEN}",
        "http://",
    ):
        shown.append((refusal := api.post("/webhooks", json={"name": "a", "url": url})).text)
        assert refusal.json()["problems"][0]["field"] == "url"
    assert not [text for text in shown for word in (URL_TOKEN, webhook["secret"], renewed) if word in text]
    assert f"webhook {webhook['id']} (Chat): secret" in shown[2]
    assert (
        api.patch(path, json={"events": []}).status_code == api.patch(path, json={"events": ["x"]}).status_code == 422
    )


def test_the_command_line_the_client_and_a_backup(tmp_path, receive, capsys, monkeypatch):
    def webhook(*words, code=0):
        assert main(["webhook", *words, "--url", server.url, "--json"]) == code
        return json.loads(capsys.readouterr().out or "null")

    receiver = receive((500, {}))
    with Deployment(tmp_path, RETENTIA_LEASE_SECONDS="2") as server:
        client = retentia.Client(server.serve("--no-worker").url)
        monkeypatch.setattr("sys.stdin", io.StringIO(f"{receiver.url}\n"))
        made = webhook("add", "Chat", "--event", "drift")
        failed = webhook("test", made["id"], code=1)
        assert webhook("retry", failed["id"])["status"] == "delivered"
        assert webhook("change", made["id"], "--name", "Team")["events"] == ["drift"]
        assert not webhook("pause", made["id"])["is_active"] and webhook("resume", made["id"])["is_active"]
        assert webhook("list") == client.webhooks() and webhook("log") == (sent := client.deliveries(made["id"]))
        assert main(["webhook", "log", "--url", server.url]) == 0 and "delivered\t200 OK." in capsys.readouterr().out
        webhook("add", "Chat", "nowhere", code=2)

        subprocess.run(command("backup", tmp_path / "a.tar"), env=server.environment, check=True)
        webhook("remove", made["id"])
        assert client.webhooks() == client.deliveries() == []
        server.kill("api")
        server.environment["RETENTIA_HOME"] = str(tmp_path / "restored")
        subprocess.run(command("restore", tmp_path / "a.tar"), env=server.environment, check=True)
        assert server.serve("--no-worker") and client.deliveries() == sent
        assert client.test_webhook(made["id"])["status"] == "delivered"
        assert Webhook(made["secret"]).verify(receiver.received[-1].body, receiver.received[-1].headers)
        assert URL_TOKEN not in (tmp_path / "api.log").read_text()
