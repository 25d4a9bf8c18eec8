"""Settings come from the environment, and none is required. docs/settings.md lists them."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from csp.constants import NONE, SELF
from django.core.exceptions import ImproperlyConfigured

from portal.environment import (
    choice,
    env,
    flag,
    items,
    kept_secret,
    networks,
    number,
    private_folder,
    text,
    time_zone,
)

# Folders

PACKAGE = Path(__file__).resolve().parent
IS_CHECKOUT = not (PACKAGE / "static").is_dir()  # the wheel carries static/ and templates/ inside the package
ASSETS = PACKAGE.parent if IS_CHECKOUT else PACKAGE
DEFAULT_HOME = str(ASSETS / ".tenantry") if IS_CHECKOUT else "~/.local/share/tenantry"
HOME = private_folder(Path(text("TENANTRY_HOME", DEFAULT_HOME)).expanduser())
CREDENTIALS_DIR = private_folder(HOME / "credentials")

# Address and security

DEBUG = flag("TENANTRY_DEBUG")
SECRET_KEY = text("TENANTRY_SECRET_KEY") or kept_secret(HOME / "secret-key")
SITE_URL = text("TENANTRY_URL").rstrip("/")
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *items("TENANTRY_ALLOWED_HOSTS")]
if SITE_URL:
    site = urlsplit(SITE_URL)
    if site.scheme not in ("http", "https") or not site.hostname or site.path:
        raise ImproperlyConfigured("TENANTRY_URL must look like https://tenantry.example.org, with no path.")
    ALLOWED_HOSTS.append(site.hostname)
    CSRF_TRUSTED_ORIGINS = [SITE_URL]
if SITE_URL.startswith("https:"):
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
    SECURE_HSTS_SECONDS = 365 * 24 * 3600

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],
        "img-src": [SELF, "data:"],
        "form-action": [SELF],
        "base-uri": [NONE],
        "frame-ancestors": [NONE],
        "object-src": [NONE],
    }
}
DATA_UPLOAD_MAX_MEMORY_SIZE = 64 * 2**20
DATA_UPLOAD_MAX_NUMBER_FIELDS = 5000  # a bulk action on a full page of rows

# Database and broker

DATABASES: dict[str, dict[str, Any]] = {
    "default": env.db_url_config(text("DATABASE_URL"))
    if text("DATABASE_URL")
    else {"ENGINE": "django.db.backends.sqlite3", "NAME": HOME / "tenantry.sqlite3"}
}
if DATABASES["default"].get("ENGINE") == "django.db.backends.sqlite3":
    # SQLite can't wait to upgrade a read transaction to a write, so each takes the write lock up front.
    DATABASES["default"]["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 60,
        "init_command": "PRAGMA journal_mode=WAL",
    }
elif DATABASES["default"].get("ENGINE") == "django.db.backends.postgresql":
    DATABASES["default"].setdefault("OPTIONS", {}).setdefault("connect_timeout", 5)
else:
    raise ImproperlyConfigured("DATABASE_URL must start with postgresql:// or sqlite://.")
DATABASES["default"] |= {"CONN_MAX_AGE": 300, "CONN_HEALTH_CHECKS": True}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

CELERY_BROKER_URL = re.sub("^valkey", "redis", text("BROKER_URL"))
if CELERY_BROKER_URL:
    if not CELERY_BROKER_URL.startswith(("redis://", "rediss://")):
        raise ImproperlyConfigured("BROKER_URL must start with redis:// or rediss://.")
    CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, Any] = {"socket_timeout": 5, "socket_connect_timeout": 2}
    if CELERY_BROKER_URL.startswith("rediss:") and "ssl_cert_reqs" not in CELERY_BROKER_URL:
        # Celery's default is to accept any certificate.
        CELERY_BROKER_URL += ("&" if "?" in CELERY_BROKER_URL else "?") + "ssl_cert_reqs=required"
else:
    CELERY_BROKER_URL = "folder://localhost"
    CELERY_BROKER_TRANSPORT = "portal.broker:Transport"
    CELERY_BROKER_TRANSPORT_OPTIONS = {"folder": str(HOME / "broker")}
CELERY_WORKER_CONCURRENCY = number("TENANTRY_WORKER_THREADS", 24)
API_RATE = number("TENANTRY_API_RATE", 100)  # reads a second, for each token and web process
WEB_PROCESSES = number("TENANTRY_WEB_PROCESSES", 2)
NOVA_DEPLOY_COMMAND = text("TENANTRY_NOVA_DEPLOY_COMMAND")

# Application

INSTALLED_APPS = [
    "core",
    "tenants",
    "sync",
    "approvals",
    "nodes",
    "nodes.pci",
    "capacity",
    "platforms.kubernetes",
    "platforms.cray",
    "platforms.openstack",
    "platforms.git",
    "platforms.nova_config",
    "portal.accounts",
    "portal.notify",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "drf_spectacular",
    "rest_framework",
    "portal",
]
MIDDLEWARE = [
    "portal.health.middleware",
    "portal.logs.middleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "portal.limits.middleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "core.zones.middleware",
]
ROOT_URLCONF = "portal.urls"
WSGI_APPLICATION = "portal.wsgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "portal.accounts.oidc.template_context",
            ]
        },
    }
]
STATIC_URL = "static/"
STATICFILES_DIRS = [ASSETS / "static"]
WHITENOISE_USE_FINDERS = True  # no collectstatic step
USE_TZ = True
USE_I18N = False
TIME_ZONE = time_zone("TENANTRY_TIME_ZONE")

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "tenants.authentication.TokenAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PARSER_CLASSES": ["portal.limits.JSONParser"],
    "DEFAULT_THROTTLE_CLASSES": ["portal.limits.RateLimit"],
    "DEFAULT_PERMISSION_CLASSES": ["tenants.authentication.WithinTokenScope"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "core.api.exception_handler",
    "NUM_PROXIES": number("TENANTRY_PROXIES", int(SITE_URL.startswith("https:")), least=0),
    "TEST_REQUEST_DEFAULT_FORMAT": "json",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Tenantry",
    "VERSION": "1",
    "SERVE_INCLUDE_SCHEMA": False,
    "POSTPROCESSING_HOOKS": ["core.api.describe_refusals"],
}

# Signing in

AUTH_USER_MODEL = "core.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "/"
AUTHENTICATION_BACKENDS = ["portal.accounts.throttle.ThrottledBackend"]

OIDC_ISSUER = text("TENANTRY_OIDC_ISSUER").rstrip("/")
OIDC_CLIENT_ID = text("TENANTRY_OIDC_CLIENT_ID", "tenantry")
OIDC_CLIENT_SECRET = text("TENANTRY_OIDC_CLIENT_SECRET")
OIDC_NAME = text("TENANTRY_OIDC_NAME", "single sign-on")
OIDC_SCOPES = " ".join(dict.fromkeys(["openid", "profile", "email", *items("TENANTRY_OIDC_SCOPES")]))
OIDC_USERNAME_CLAIM = text("TENANTRY_OIDC_USERNAME_CLAIM", "preferred_username")
OIDC_GROUPS_CLAIM = text("TENANTRY_OIDC_GROUPS_CLAIM", "groups")
OIDC_LAPSE_DAYS = number("TENANTRY_OIDC_LAPSE_DAYS", 30)
OIDC_SITE_ROLES = {
    **dict.fromkeys(items("TENANTRY_OIDC_APPROVER_GROUPS"), "approver"),
    **dict.fromkeys(items("TENANTRY_OIDC_ADMIN_GROUPS"), "admin"),
}
if OIDC_ISSUER and not re.match(r"https://|http://(localhost|127\.0\.0\.1)([:/]|$)", OIDC_ISSUER):
    raise ImproperlyConfigured("TENANTRY_OIDC_ISSUER must start with https://.")

# Notifications

SENDS_EMAIL = bool(text("TENANTRY_EMAIL_URL"))
if SENDS_EMAIL:
    if urlsplit(text("TENANTRY_EMAIL_URL")).scheme not in ("smtp", "smtp+tls", "smtp+ssl"):
        raise ImproperlyConfigured("TENANTRY_EMAIL_URL must start with smtp://, smtp+tls:// or smtp+ssl://.")
    vars().update(env.email_url_config(text("TENANTRY_EMAIL_URL")))
DEFAULT_FROM_EMAIL = text("TENANTRY_EMAIL_FROM", f"tenantry@{urlsplit(SITE_URL).hostname or 'localhost'}")
EMAIL_TIMEOUT = 10
WEBHOOK_ALLOWED_NETWORKS = networks("TENANTRY_WEBHOOK_ALLOW")

# Logs

PACKAGES = ("portal", "platforms", "capacity", "nodes", "approvals", "sync", "tenants", "core")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"text": {"()": "portal.logs.Text"}, "json": {"()": "portal.logs.JSON"}},
    "filters": {
        "faults": {"()": "django.utils.log.CallbackFilter", "callback": lambda record: record.exc_info}
    },
    "handlers": {
        "stderr": {
            "class": "logging.StreamHandler",
            "formatter": choice("TENANTRY_LOG_FORMAT", "text", "json"),
        }
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},  # libraries' debug lines can hold credentials
    "loggers": {
        "django": {"level": "WARNING"},
        "django.request": {"filters": ["faults"]},  # portal.logs already logs the status
        **{
            name: {"level": choice("TENANTRY_LOG_LEVEL", "info", "debug", "warning").upper()}
            for name in ("audit", "http", *PACKAGES)
        },
    },
}
