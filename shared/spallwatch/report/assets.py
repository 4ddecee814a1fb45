"""The templates, style sheet and scripts that the report and the dashboard share."""

import base64
import hashlib
import re
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import jinja2

STATIC = Path(__file__).parent / "static"
TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("spallwatch.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@cache
def plotly_js() -> str:
    """plotly.js as its makers' Python package ships it. The package itself is never imported."""
    path = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    return Path(str(path)).read_text(encoding="utf-8")


def hash_source(inline: str) -> str:
    """The content security policy source that allows exactly this script or style sheet."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(inline.encode()).digest()).decode()}'"


def security_policy(scripts: str, styles: str, own: str = "") -> str:
    """A policy that allows the given sources and nothing else. `own` is for images and calls."""
    # plotly.js adds an empty style element that it fills rule by rule, and a fixed one for maps.
    plotly_styles = ["", *re.findall(r"textContent=`(\.maplibregl[^`]*)`", plotly_js())]
    directives = {
        "default-src": "'none'",
        "script-src": scripts,
        "style-src": " ".join([styles, *map(hash_source, plotly_styles)]),
        "img-src": f"data: blob: {own}".strip(),
        "connect-src": own or "'none'",
        "base-uri": "'none'",
        "form-action": "'none'",
    }
    return "; ".join(f"{name} {sources}" for name, sources in directives.items())
