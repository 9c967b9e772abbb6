"""Requests generated from our own OpenAPI, against a real server."""

import subprocess

import pytest

from support import warm
from support.deployment import RETENTIA, Deployment


@pytest.mark.parametrize(
    "database_url", [pytest.param("sqlite", marks=pytest.mark.faults), "postgresql"], indirect=True
)
def test_no_request_is_a_server_error_and_replies_match_the_schema(tmp_path, database_url):
    with Deployment(tmp_path, RETENTIA_DATABASE_URL=database_url) as deployment:
        deployment.serve("--no-worker").launch()
        deployment.client.get(f"{deployment.url}/openapi.json")  # It is built once, and schemathesis waits only 10 s.
        command = [
            *(
                warm.python(),
                RETENTIA.with_name("schemathesis"),
                "run",
                f"{deployment.url}/openapi.json",
                "--seed=1",
                "--max-examples=15",
            ),
            "--checks=not_a_server_error,status_code_conformance,response_schema_conformance",
            "--phases=examples,coverage,fuzzing",
            "--exclude-path-regex=/events$",  # With no worker, these streams would never end.
            "--exclude-operation-id=create_webhook",  # The server would call whatever address was made up.
        ]
        fuzzed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert fuzzed.returncode == 0, fuzzed.stdout[-5000:]
