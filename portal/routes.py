"""The API's routes: one for each list, and those that apps add."""

from django.urls import path
from drf_spectacular.views import SpectacularAPIView
from rest_framework.routers import SimpleRouter

from core.api import endpoint_for, endpoints
from core.listing import listings

router = SimpleRouter(use_regex_path=False)
for endpoint in (*map(endpoint_for, listings.values()), *endpoints):
    if endpoint.prefix:
        router.register(endpoint.prefix, endpoint, basename=endpoint.prefix)

app_name = "api"
urlpatterns = [path("schema/", SpectacularAPIView.as_view(), name="schema"), *router.urls]
