"""A throwaway Django project with only the admin. Prints its port; ends when stdin closes."""

import secrets
import sys
import threading
from pathlib import Path

import django
from django.conf import settings
from django.core.management import call_command

APPS = ["admin", "auth", "contenttypes", "sessions", "messages", "staticfiles"]
GROUPS = ["Editors", "Reviewers", "Support", "Warehouse"]
USERS = [  # name, group, staff, active
    ("editor1", "Editors", True, True),
    ("editor2", "Editors", False, True),
    ("reviewer1", "Reviewers", False, True),
    ("support1", "Support", True, True),
    ("support2", "Support", False, False),
    ("packer1", "Warehouse", False, True),
]
urlpatterns = []


def configure(folder):
    settings.configure(
        SECRET_KEY=secrets.token_hex(),
        ALLOWED_HOSTS=["127.0.0.1"],
        ROOT_URLCONF=__name__,
        STATIC_URL="/static/",
        INSTALLED_APPS=[f"django.contrib.{app}" for app in APPS],
        PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],  # quick to seed
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": folder / "db"}},
        MIDDLEWARE=[
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.middleware.common.CommonMiddleware",
            "django.middleware.csrf.CsrfViewMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
            "django.contrib.messages.middleware.MessageMiddleware",
        ],
        TEMPLATES=[
            {
                "BACKEND": "django.template.backends.django.DjangoTemplates",
                "APP_DIRS": True,
                "OPTIONS": {
                    "context_processors": [
                        "django.template.context_processors.request",
                        "django.contrib.auth.context_processors.auth",
                        "django.contrib.messages.context_processors.messages",
                    ]
                },
            }
        ],
    )
    django.setup()


def seed():
    from django.contrib.auth.models import Group, User

    call_command("migrate", verbosity=0)
    User.objects.create_superuser("admin", "admin@example.test", "bench-pass-41")
    groups = {name: Group.objects.create(name=name) for name in GROUPS}
    for name, group, staff, active in USERS:
        user = User.objects.create_user(
            name, f"{name}@example.test", is_staff=staff, is_active=active
        )
        user.groups.add(groups[group])


def signed_in(request, rest):
    """`/signed-in/admin/...` starts a task on that page, with the login already done."""
    from django.contrib.auth import get_user_model, login
    from django.http import HttpResponseRedirect

    login(request, get_user_model().objects.get(username="admin"))
    return HttpResponseRedirect(f"/admin/{rest}")


def serve():
    from django.contrib import admin
    from django.contrib.staticfiles.handlers import StaticFilesHandler
    from django.core.handlers.wsgi import WSGIHandler
    from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
    from django.urls import path, re_path
    from django.views.generic import RedirectView

    class Quiet(WSGIRequestHandler):
        def log_message(self, *_):
            pass

    urlpatterns.append(path("", RedirectView.as_view(url="/admin/")))
    urlpatterns.append(path("admin/", admin.site.urls))
    urlpatterns.append(re_path(r"^signed-in/admin/(?P<rest>.*)$", signed_in))
    server = ThreadedWSGIServer(("127.0.0.1", 0), Quiet)
    server.set_app(StaticFilesHandler(WSGIHandler()))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    configure(Path(sys.argv[1]))
    seed()
    serve()
