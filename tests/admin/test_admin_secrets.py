"""A masked value appears nowhere: secrets are planted, and every page is read."""

import base64
import html
import json
import random
import re
from datetime import timedelta
from urllib.parse import quote_plus, urljoin

import pytest
from django.contrib.admin.models import LogEntry
from django.urls import reverse
from django.utils import timezone

from django_leasejobs import actions, batch
from django_leasejobs.execution.error_details import details_of
from django_leasejobs.models import Batch, Job, Schedule
from django_leasejobs.schedules.fire import fire_due
from django_leasejobs.values.secret_names import MASK
from tests.support import console
from tests.support.console import (
    ROOT,
    VIEW,
    every_permission,
    filled_in,
    hidden_fields,
    kill,
    staff,
    words,
)
from tests.testapp.jobs.edited import connect, sync_tenant

pytestmark = pytest.mark.django_db

# Every secret, and each line of the key, repeats "Zq", so that any part of one is easy to find.
TRACE = re.compile("Zq.Zq", re.IGNORECASE)
# Filtered lists, and actions on those, which only show rows that other pages have.
SAME_ROWS = re.compile(r"\?(?!show=\w+$)")
BASIC = base64.b64encode(b"app:Zq1Zq2Zq3").decode()


def secret(seed, length=24):
    letters = random.Random(seed).choices("abcdefghijkmnoprstuvwxy0123456789", k=length // 3)
    return "".join(f"Zq{letter}" for letter in letters)


def fail(message, **kwargs):
    return kill(connect.enqueue(**kwargs), details_of(ValueError(message)).message, str([*kwargs]))


def without_secrets():
    return staff(*every_permission() - {"edit_deadletter", "change_schedule"})


def broken_schedule():
    row = Schedule.objects.create(name="sync", handler=sync_tenant.name, every=60, args=["fine"])
    due = timezone.now() - timedelta(hours=2)
    Schedule.objects.filter(pk=row.pk).update(args=[secret("schedule")], next_run_at=due)
    fire_due()
    assert TRACE.search(Schedule.objects.get(pk=row.pk).error)
    return row


def plant():
    key = "\n".join(secret(line, 64) for line in range(26))
    fail(f"cannot load {key!r}", private_key=key)
    api_key = "Zq/Zq+Zq=Zq &Zq?Zq"
    fail(f"404 for /v1/{quote_plus(api_key)}/x", api_key=api_key)
    fail(f"refused {BASIC}", credentials={"user": "app", "word": "Zq1Zq2Zq3"})
    fail(f"login {secret('url')} failed", url=f"postgres://app:{secret('url')}@db/shop")
    fail(f"{'x' * 262} ftp://app:{secret('fetched')}@host", fetched=True)
    fail(json.dumps(repr(f"é{secret('cookie')}")), cookie=f"é{secret('cookie')}")
    saved = fail(f"expired: {secret('saved')}", step=1)
    Job.objects.filter(pk=saved.job_id).update(checkpoint={"next_token": secret("saved")})
    edited = fail(f"bad {secret('former')[:12]}", pwd=secret("former"))
    actions.replay(edited, kwargs={"pwd": secret("now"), "note": secret("former")})
    kill(edited.job, f"ValueError: neither {secret('former')} nor {secret('now')}")
    actions.trial_replay(fail(secret("trial"), jwt=secret("trial")))
    console.worker()
    console.lease(connect.enqueue(pwd=secret("limit")))
    connect.using(key=f"login-{secret('limit').lower()}").enqueue(pwd=secret("limit"))
    done = connect.enqueue(token=secret("result"))
    Job.objects.filter(pk=done.pk).update(result=[f"used {secret('result')}"])
    callback = connect.bind(token=secret("callback"), again=secret("callback"))
    with batch(key=f"{secret('member')}/{secret('callback')}", on_finish=callback) as members:
        members.add(connect.bind(token=secret("member")))
    broken_schedule()


def crawl(client):
    """Every page that links lead to, by its address."""
    pages, waiting = {}, ["/admin/", f"{ROOT}queue/"]
    while waiting:
        if (url := waiting.pop()) not in pages:
            response = client.get(url, follow=True)
            assert response.status_code == 200, url
            pages[url] = html.unescape(response.content.decode()).replace("<wbr>", "")
            for link in re.findall(r'href="([^"#]+)"', pages[url]):
                found = urljoin(url, link)
                if found.startswith(ROOT) and not SAME_ROWS.search(found):
                    waiting.append(found)
    return pages


def test_no_page_that_links_lead_to_shows_any_part_of_a_secret():
    plant()
    pages = crawl(without_secrets())
    assert [url for url, page in pages.items() if TRACE.search(page) or BASIC[6:] in page] == []
    details = [f"{ROOT}job/{pk}/change/" for pk in Job.objects.values_list("pk", flat=True)]
    details += [f"{ROOT}batch/{Batch.objects.get().pk}/change/", f"{ROOT}deadletter/?show=open"]
    editor, viewer = console.operator(), staff(*VIEW)
    for url in details:
        assert MASK in pages[url], url
        assert TRACE.search(words(editor.get(url))), url
        assert not TRACE.search(words(viewer.get(url))), url
    assert f"ValueError: login {MASK} failed" in pages[details[-1]]
    assert f"postgres://app:{MASK}@db/shop" in pages[details[-1]]


def test_a_broken_schedules_error_is_masked_wherever_it_is_quoted():
    row, client = broken_schedule(), without_secrets()
    answers = [words(client.get(f"{ROOT}queue/")), client.get(reverse("leasejobs:health")).text]
    for verb, data in (("run", {}), ("backfill", {"start": "2020-01-01", "end": "2020-01-02"})):
        url = f"{ROOT}schedule/{verb}/{row.pk}/"
        answers.append(words(client.post(url, filled_in(client, url, data), follow=True)))
    for answer in answers:
        assert f"no tenant has the token '{MASK}'" in answer
        assert not TRACE.search(answer)


def test_messages_and_log_entries_are_masked():
    token, client = secret("named"), without_secrets()
    row = Schedule.objects.create(
        name=f"sync-{token}", handler=connect.name, every=60, kwargs={"token": token}
    )
    url = f"{ROOT}schedule/pause/{row.pk}/"
    page = client.post(url, hidden_fields(client.get(url, follow=True)), follow=True)
    assert f"Paused the schedule “sync-{MASK}”" in words(page)
    assert not TRACE.search(page.text + str(list(LogEntry.objects.values())))


def test_a_search_neither_finds_a_secret_nor_shows_that_a_guess_is_right():
    url, former = f"postgres://app:{secret('url')}@db/shop", secret("former")
    letter = kill(connect.using(key=former).enqueue(pwd=former))
    actions.replay(letter, kwargs={"url": url, "cookie": secret("cookie"), "account": 4})
    viewer, editor = staff(*VIEW), console.operator()
    for guess in (url, f"url={url}", former, f"cookie={secret('cookie')}", secret("cookie")):
        assert editor.get(f"{ROOT}job/", {"q": guess}).context["jobs"]
        assert not viewer.get(f"{ROOT}job/", {"q": guess}).context["jobs"]
    page = viewer.get(f"{ROOT}job/", {"q": "account=4", "state": former.lower()})
    assert page.context["jobs"]
    assert f"{former.lower()} is not one of" in words(page)


def test_a_secret_that_is_a_common_word_leaves_the_labels_and_the_links_whole():
    job = connect.enqueue(password="password", token="admin")
    page = staff(*VIEW).get(f"{ROOT}job/{job.pk}/change/")
    assert f"password {MASK} token {MASK}" in words(page)
    assert f'href="{ROOT}job/{job.pk}/history/"' in page.text
