"""Callers who hang up, stall or crowd in."""

import asyncio
import select
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from protolvq_service.api.sharing import cancel_on_disconnect
from protolvq_service.api.waiting import JobWatch
from starlette.requests import ClientDisconnect

from tests.support.data import quick_body
from tests.support.processes import HELPER, TRAINER, frozen, is_alive, until


def hung_up(api, route):
    lines = [
        line
        for line in api.get("/metrics").text.splitlines()
        if line.startswith("protolvq_requests_total")
    ]
    return sum(
        float(line.split()[-1])
        for line in lines
        if f'route="{route}",status="499"' in line
    )


def helpers(api):
    return api.process.members(HELPER)


def uploads(site):
    return [path for path in site.files() if path.startswith("uploads")]


@pytest.mark.faults
def test_waits_end_when_their_callers_go_and_the_others_get_the_job(real_api):
    api = real_api
    api.train(quick_body())
    before = hung_up(api, "/jobs/{id}")
    with ThreadPoolExecutor(1) as pool:
        with api.hold_job(quick_body(), api.process.member(TRAINER)) as job_id:
            patient = pool.submit(api.finish, job_id)
            links = [
                api.send_only(f"GET /jobs/{job_id}?wait=3600 HTTP/1.1")
                for _ in range(100)
            ]
            assert api.job(job_id, wait=0.3)["status"] == "running"
            for link in links:
                link.close()
            until(lambda: hung_up(api, "/jobs/{id}") == before + 100)
        assert patient.result()


def test_waiters_share_one_poll_which_stops_with_the_last_of_them():
    polls = []
    jobs = SimpleNamespace(
        get=lambda _: SimpleNamespace(ended=False),
        active_ids=lambda: polls.append(1) or ["a", "b"],
    )

    async def wait():
        watch = JobWatch(jobs, threading.Event())
        await asyncio.gather(*(watch.wait(job_id, 0.5) for job_id in "ab" * 100))
        await asyncio.sleep(0.05)
        return asyncio.all_tasks() - {asyncio.current_task()}

    assert asyncio.run(wait()) == set()
    assert len(polls) < 50


def test_a_crowd_of_waiters_reads_its_job_once_at_each_end():
    states = iter([SimpleNamespace(ended=False), ended := SimpleNamespace(ended=True)])
    jobs = SimpleNamespace(get=lambda _: next(states, None), active_ids=list)

    async def wait():
        watch = JobWatch(jobs, threading.Event())
        return await asyncio.gather(*(watch.wait("a", 60) for _ in range(100)))

    assert asyncio.run(wait()) == [ended] * 100


def test_work_never_begins_for_a_caller_who_has_already_gone():
    begun = []

    async def receive():
        return {"type": "http.disconnect"}

    async def work():
        begun.append(True)

    with pytest.raises(ClientDisconnect):
        asyncio.run(cancel_on_disconnect(receive, work()))
    assert not begun


@pytest.mark.faults
def test_the_helpers_queue_is_bounded_and_drops_those_who_go(real_api):
    api, route = real_api, "/models/{ref}/export"

    def export():
        return api.send_only("GET /models/matrix/export HTTP/1.1")

    def is_refused():
        # One that finds room in the queue stays there, in place of one that has not yet
        # arrived.
        links.append(link := export())
        link.settimeout(0.5)
        try:
            return link.recv(4096)
        except TimeoutError:
            return None

    api.ok("GET", "/models/matrix/export")
    with frozen(*helpers(api)):
        # Whichever arrives first gets the frozen helper, and the other a new one.
        links = [export(), export()]
        (answered,), _, _ = select.select(links, [], [], 200)
        links.remove(answered)
        with answered:
            assert (b" 200 " in answered.recv(4096), len(helpers(api))) == (True, 2)
        with frozen(*(busy := helpers(api))):
            refusal = until(is_refused)
            assert (b" 503 " in refusal, b"retry-after: 2" in refusal) == (True, True)
            assert api.predict("matrix:1", dissimilarities=[[1, 4]])
            for link in links:
                link.close()
            # Those in the queue leave it, and the two tasks that had begun are killed.
            until(lambda: hung_up(api, route) == len(links) - 1)
            assert not any(map(is_alive, busy))
    api.ok("GET", "/models/matrix/export")


def test_a_versions_page_is_rendered_once(api, monkeypatch):
    page = api.get("/models/matrix:1/report.html")
    monkeypatch.delattr(api.process.services, "helpers")
    again = api.get("/models/matrix:1/report.html", timeout=30)
    assert (page.status_code, again.text) == (200, page.text)


@pytest.mark.parametrize("sent", [10, 2 << 20])
def test_a_stalled_upload_times_out_and_leaves_no_file(strict_api, shared_site, sent):
    with strict_api.send_only(
        f"POST /train HTTP/1.1\r\nContent-Length: {3 << 20}", bytes(sent)
    ) as link:
        reply = link.makefile("rb").read()
    assert (b" 408 " in reply, b"MAX_STALL_SECONDS" in reply, uploads(shared_site)) == (
        True,
        True,
        [],
    )


def test_uploads_survive_a_cleaner_of_temporary_files(api, shared_site):
    with api.send_only(
        f"POST /train HTTP/1.1\r\nContent-Length: {(2 << 20) + 1}", bytes(2 << 20)
    ) as link:
        until(lambda: uploads(shared_site))
        shutil.rmtree(shared_site.data / "uploads")
        link.sendall(b"0")
        assert b" 503 " in link.recv(4096)
    api.train(quick_body())
