from pathlib import Path

from django.core.files.base import ContentFile
from wagtail.documents.models import Document
from wagtail.models import Page
from wagtail.search.backends import get_search_backend

from . import report


def edit():
    page = Page.objects.get(depth=2).add_child(instance=Page(title="Rhubarb jam", live=False))
    page.save_revision().publish()
    Document.objects.create(title="Rhubarb prices", file=ContentFile("8", name="new.txt"))
    Document.objects.create(title="Rhubarb draft", file=ContentFile("7", name="old.txt"))


def tidy():
    Document.objects.get(title="Rhubarb draft").delete()


def look():
    search = get_search_backend().search
    return {
        "found": [item.title for model in (Page, Document) for item in search("rhubarb", model)],
        "files": sorted(path.name for path in Path("media/documents").iterdir()),
        "jobs": sorted({(name, state) for name, state, _ in report.jobs()}),
    }
