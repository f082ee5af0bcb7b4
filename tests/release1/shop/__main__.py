"""Call a function and print what it returns: python -m shop MODULE.FUNCTION JSON_ARGUMENTS"""

import json
import sys

import django
from django.utils.module_loading import import_string

django.setup()
print(json.dumps(import_string(f"shop.{sys.argv[1]}")(*json.loads(sys.argv[2]))))
