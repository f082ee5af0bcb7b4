import structlog
from base_settings import *  # noqa: F403
from base_settings import INSTALLED_APPS

INSTALLED_APPS += ["django_structlog"]
MIDDLEWARE = ["django_structlog.middlewares.RequestMiddleware"]
ROOT_URLCONF = "shop.urls"
LEASEJOBS = {"MIDDLEWARE": ["django_leasejobs.contrib.structlog.StructlogMiddleware"]}
structlog.configure(
    processors=[structlog.contextvars.merge_contextvars, structlog.processors.JSONRenderer()],
    logger_factory=structlog.WriteLoggerFactory(),
)
