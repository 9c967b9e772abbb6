import asyncio

from retentia.backend.http.streams import Feed
from retentia.shared.db import accounts, events


def test_streams_share_reads_and_each_gets_its_own_events_once(start_api, database_url, monkeypatch):
    api = start_api(database_url=database_url)
    created = api.post("/experiments", json={"seeds": [0, 1]}).json()
    steered, quiet = (run["id"] for run in created["runs"])
    feed, reads, read = Feed(api.app.state.services.database), [], events.read
    monkeypatch.setattr(events, "read", lambda *arguments: reads.append(arguments[2:]) or read(*arguments))

    async def numbers(stream):
        return [int(event.id) async for event in stream]

    async def follow():
        watcher = asyncio.create_task(feed.watch())
        streams = [feed.follow(created["id"], run_id, 0) for run_id in [steered] * 20 + [quiet, None]]
        for stream in streams:
            assert (await anext(stream)).id == "1"
        rests = asyncio.gather(*map(numbers, streams))
        await asyncio.sleep(0)
        for action in ("pause", "resume", "cancel"):  # These block the loop, so one poll finds them all.
            api.post(f"/runs/{steered}/{action}")
        api.delete(f"/runs/{quiet}")
        found = await asyncio.wait_for(rests, 60)
        watcher.cancel()
        return found

    assert asyncio.run(follow()) == [[2, 3, 4]] * 20 + [[], [2, 3, 4, 5]]
    assert sum(run_id == steered and after > 0 for run_id, after in reads) <= 3


def test_a_stream_that_needed_no_login_ends_with_the_first_user(api):
    feed, experiment = Feed(api.app.state.services.database), api.post("/experiments", json={}).json()["id"]

    async def follow():
        watcher = asyncio.create_task(feed.watch())
        anyones, tokens = (feed.follow(experiment, None, 0, credential) for credential in (accounts.NO_LOGIN, None))
        await anext(anyones), await anext(tokens)
        going_on = asyncio.create_task(anext(tokens, None))
        api.post("/users", json={"name": "a", "password": "correct horse", "role": "administrator"}).raise_for_status()
        assert await asyncio.wait_for(anext(anyones, None), 60) is None and not going_on.done()
        watcher.cancel()

    asyncio.run(follow())
