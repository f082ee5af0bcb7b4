"""The public interface of the release that runs, as a dict from each fact's name to its value."""

from django.core.management import call_command

from . import behaviour, names


def describe():
    call_command("migrate", verbosity=0)
    facts = [
        *names.exports(),
        *names.members(),
        *names.flags(),
        *names.routes(),
        *names.permissions(),
        *behaviour.settings_keys(),
        *behaviour.job_defaults(),
        *behaviour.signal_arguments(),
        *behaviour.health_and_metrics(),
        *behaviour.check_ids(),
        *behaviour.job_options(),
    ]
    return dict(sorted(facts, key=lambda fact: fact[0]))
