from base_settings import *  # noqa: F403
from base_settings import INSTALLED_APPS

INSTALLED_APPS += ["pghistory", "pgtrigger"]
MIDDLEWARE = ["pghistory.middleware.HistoryMiddleware"]
ROOT_URLCONF = "shop.urls"
