"""Filling in the templates of the two HTML pages."""

from importlib import resources

import jinja2
from markupsafe import Markup

from ..text.quantities import printable


def render_page(template: str, **values: object) -> str:
    """Render a template. Every string is escaped, and its control characters are made visible."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals.update(values, chart_library=_chart_library)
    return environment.get_template(template).render()


def _chart_library() -> Markup:
    """Return Chart.js, which each page embeds so that it works offline. chartkick ships it."""
    bundle = resources.files("chartkick") / "django/static/chartkick/Chart.bundle.js"
    return Markup(bundle.read_text(encoding="utf-8"))
