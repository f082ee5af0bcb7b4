from django_leasejobs import job


@job(key="index", key_until="started")
def until_started():
    pass


@job(key="sync", key_until="finished")
def until_finished():
    pass


@job(key="one", aliases=["former.name"])
def renamed():
    pass
