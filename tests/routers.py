"""Database routers that projects have."""


class ReadsFromReplica:
    def db_for_read(self, model, **hints):
        return "other" if model._meta.app_label == "django_leasejobs" else None


class JobsElsewhere:
    def db_for_write(self, model, **hints):
        return "other" if model._meta.app_label == "django_leasejobs" else None
