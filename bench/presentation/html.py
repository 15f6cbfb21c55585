"""Rendering of self-contained HTML pages, with every value escaped."""

import base64
import json
import zlib

lazy import jinja2

from sennbench.presentation.escaping import escape_for_html


def render_template(name: str, /, **values: object) -> str:
    """Render `templates/<name>`. In a template, `inline(path) | safe` embeds a script or a style sheet."""
    loader = jinja2.PackageLoader("sennbench.presentation")
    environment = jinja2.Environment(
        loader=loader,
        autoescape=True,
        finalize=escape_for_html,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["inline"] = lambda path: loader.get_source(environment, path)[0]
    environment.filters["thousands"] = "{:,}".format
    return environment.get_template(name).render(**values)


def pack_json(payload: object) -> str:
    """Encode `payload` as deflated JSON in base64, which is compact and cannot close the enclosing script tag."""
    text = json.dumps(payload, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(zlib.compress(text.encode(), level=4)).decode()
