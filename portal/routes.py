"""The API's routes: one for each list, and those that apps add."""

from typing import ClassVar

from django.urls import path
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.views import SpectacularAPIView
from rest_framework.routers import SimpleRouter

from core.api import endpoint_for, endpoints
from core.listing import listings
from core.specs import Values

router = SimpleRouter(use_regex_path=False)
for endpoint in (*map(endpoint_for, listings.values()), *endpoints):
    if endpoint.prefix:
        router.register(endpoint.prefix, endpoint, basename=endpoint.prefix)

app_name = "api"


class BuiltOnce(SchemaGenerator):
    """The OpenAPI document is slow to build, and the same for everyone."""

    document: ClassVar[Values] = {}

    def get_schema(self, request: object = None, public: bool = False) -> Values:
        BuiltOnce.document = self.document or super().get_schema(request, public)
        return self.document


schema = SpectacularAPIView.as_view(generator_class=BuiltOnce)
urlpatterns = [path("schema/", schema, name="schema"), *router.urls]
