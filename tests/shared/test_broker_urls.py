"""Wake-ups go to our own broker, and only if it is who it says."""

import sqlite3
import subprocess
from contextlib import closing

import pytest
import trustme
from kombu.exceptions import OperationalError

from retentia.shared.broker import Broker
from retentia.shared.errors import InputError
from retentia.shared.settings import Settings
from support.programs import free_port, listening, require, wait_for


@pytest.mark.parametrize("name", ["plain", "my%20lab", "what?x=1", "a;b#c é"])
def test_the_embedded_broker_is_in_the_home_whatever_its_name_or_celerys_variables(name, tmp_path, monkeypatch):
    for variable in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL") if name == "plain" else ():
        monkeypatch.setenv(f"CELERY_{variable}", f"sqla+sqlite:///{tmp_path}/theirs.db")
    (home := tmp_path / name).mkdir()
    (broker := Broker(Settings(home=home))).wake(["one"])
    with closing(sqlite3.connect(home / "broker.db")) as messages:
        assert messages.execute("SELECT count(*) FROM kombu_message").fetchone() == (1,)
    with broker.celery.connection_for_read() as connection:
        assert connection.default_channel.basic_get(broker.open_queue("one"))
    assert list(tmp_path.iterdir()) == [home]


def test_a_brokers_certificate_and_name_are_checked(tmp_path):
    authority, port, site = trustme.CA(), free_port(), tmp_path / "site.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(site)
    authority.cert_pem.write_to_path(trusted := tmp_path / "authority.pem")

    def wake(host="127.0.0.1", query=""):
        Broker(Settings(home=tmp_path, broker_url=f"rediss://{host}:{port}/0{query}")).wake(["one"])

    flags = f"--port 0 --tls-port {port} --bind 127.0.0.1 --tls-auth-clients no --tls-cert-file".split()
    command = [require("redis-server"), *flags, site, "--tls-key-file", site, "--save", ""]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as redis:
        try:
            wait_for(lambda: listening(port), "Redis")
            wake(query=f"?ssl_ca_certs={trusted}")
            wake(query="?ssl_cert_reqs=none")
            for host, query in (("127.0.0.1", ""), ("localhost", f"?ssl_ca_certs={trusted}")):
                with pytest.raises(OperationalError, match="CERTIFICATE_VERIFY_FAILED"):
                    wake(host, query)
            with pytest.raises(InputError, match="ssl_cert_reqs"):
                wake(query="?ssl_cert_reqs=yes")
        finally:
            redis.kill()
