"""Large requests to models, beside small ones."""

import threading
from concurrent.futures import ThreadPoolExecutor, wait

from retentia.backend.models import serving


def test_large_requests_wait_apart_and_too_many_are_refused_at_once(api, monkeypatch):
    class Version:
        def embed(self, part):
            assert len(part) == 1 or may_end.wait(120)
            return [{"id": str(one)} for one in part]

    may_end, model = threading.Event(), api.post("/models", json={"preset": "vectors"}).json()["id"]
    monkeypatch.setattr(serving, "served", lambda folder, version: Version())
    monkeypatch.setattr(serving, "_read", lambda own, body: range(len(body.vectors)))

    def ask(count):
        return api.post(f"/models/{model}/embed", json={"vectors": [[1]] * count})

    with ThreadPoolExecutor(17) as pool:
        large = [pool.submit(ask, 300) for _ in range(17)]
        try:
            (refused,), _ = wait(large, 120, "FIRST_COMPLETED")
            assert (refused.result().status_code, refused.result().headers["retry-after"]) == (503, "1")
            assert ask(1).json() == [{"id": "0"}] and api.get("/health").is_success
        finally:
            may_end.set()
    assert [len(one.result().json()) for one in large if one is not refused] == [300] * 16
    assert ask(300).is_success
