from django_leasejobs.cron import next_occurrence


def occurrences(cron, zone, moment):
    while True:
        moment = next_occurrence(cron, zone, moment)
        yield moment
