"""The portal's own pages."""

from django.contrib.auth import views as auth
from django.contrib.auth.decorators import login_not_required
from django.contrib.messages.views import SuccessMessageMixin
from django.urls import path, reverse_lazy
from django.views.generic import RedirectView

from core import pages
from core import views as shared
from core.pages import Link
from portal import views


class PasswordView(SuccessMessageMixin, auth.PasswordChangeView):
    template_name = "ask.html"
    title = "Change your password"
    extra_context = {"button": "Change password", "back": reverse_lazy("home")}
    success_url = reverse_lazy("home")
    success_message = "Your password is changed."


urlpatterns = [
    path("", views.home, name="home"),
    path("search/", shared.search, name="search"),
    path("login/", auth.LoginView.as_view(), name="login"),
    path("logout/", auth.LogoutView.as_view(), name="logout"),
    path("account/password/", PasswordView.as_view(), name="password"),
    # Use the portal's login page, so that its protections cover the admin console too.
    path("admin/login/", login_not_required(RedirectView.as_view(pattern_name="login", query_string=True))),
]
links = [
    Link("Home", "home", who=lambda user: user.is_admin or not user.is_approver, order=0),
    Link("Admin console", "admin:index", "Site", pages.admins, order=90),
    Link("Password", "password", "You", lambda user: user.has_usable_password()),
]
