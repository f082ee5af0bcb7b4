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

    # Workflows, whose events are sent inside a request's context.
    project.call("shop.story.withdraw")
    project.work("--concurrency=1")
    assert project.call("shop.story.decide") == {"first": [True, False, True]}
    project.work("--concurrency=1")
    end = project.call("shop.story.end")
    assert end["jobs"][4:] == [
        ["withdraw", "done", [True]],
        ["withdraw", "cancelled", None],
        ["credit", "done", True],
    ]
    held, later = end["history"][4:6], end["history"][6:]
    assert held == [[11, {"withdrawal": 3}], [7, {"withdrawal": 4}]]
    assert sorted(str(context) for _, context in later) == ["{'payment': 'bonus 3'}", "{'undo': 4}"]
    assert later[-1][0] == 12
