from django.contrib import admin
from django.urls import include, path

from core import views
from core.listing import listings
from core.pages import ui
from portal import metrics

urlpatterns = [
    path("metrics", metrics.view),
    path("api/v1/", include("portal.routes")),
    *ui.urlpatterns,
    *(path(f"{name}/", views.listing, {"name": name}, name=name) for name in listings),
    path("admin/", admin.site.urls),
]
