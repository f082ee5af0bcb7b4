"""django-pghistory, whose context puts a statement of its own in front of each of ours."""


def test_once_keys_and_replays_are_right_inside_a_history_context(project):
    project.manage("makemigrations", "shop")
    project.manage("migrate")
    assert project.call("shop.story.pay") == {"one fee": True}
    project.work("--concurrency=1")
    assert project.call("shop.story.thaw") == {"replayed": 1}
    project.work()
    end = project.call("shop.story.end")
    assert end["jobs"] == [
        *(["credit", "done", first] for first in (True, False, True)),
        ["charge_fee", "done", None],
    ]
    assert end["history"] == [
        [10, {"payment": "p1"}],
        [15, {"payment": "p2"}],
        [15, {"url": "/thaw", "user": None}],
        [14, None],
    ]
