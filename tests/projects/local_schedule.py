from django_leasejobs import current_job, job, schedule


@job
def tell_occurrence():
    return current_job().occurrence.isoformat()


schedule("new-year", tell_occurrence, cron="0 9 1 1 *")
