import os

from dotenv import load_dotenv

load_dotenv("shop.env")
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
os.environ.setdefault("DJANGO_CONFIGURATION", "Development")

if __name__ == "__main__":
    from configurations.management import execute_from_command_line

    execute_from_command_line()
