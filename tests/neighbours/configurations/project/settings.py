import base_settings
from configurations import Configuration, values


class Development(Configuration):
    DATABASES = base_settings.DATABASES
    INSTALLED_APPS = base_settings.INSTALLED_APPS
    SECRET_KEY = base_settings.SECRET_KEY
    CURRENCY = values.Value("EUR")
    TAX = 0

    def PRICE_FORMAT(self):  # noqa: N802
        return f"{{:.2f}} {self.CURRENCY}"


class Production(Development):
    TAX = 25
