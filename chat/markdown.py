"""Markdown from a model, as HTML that can run nothing and load nothing."""

import re

import comrak

_extensions = comrak.ExtensionOptions()
_extensions.table = _extensions.strikethrough = _extensions.autolink = True
_options = comrak.RenderOptions()
_options.escape = True  # HTML in the source stays text, so every tag below is comrak's own.
_options.hardbreaks = True

IMAGE = re.compile(r'<img src="([^"]*)" alt="([^"]*)"[^>]*>')


def to_html(source: str) -> str:
    html = comrak.render_markdown(source, _extensions, None, _options)
    # Loading an image would send its address, and whatever the model put in it, to a stranger.
    html = IMAGE.sub(lambda image: f'<a href="{image[1]}">{image[2] or "image"}</a>', html)
    return html.replace("<a href=", '<a target="_blank" rel="noopener noreferrer" href=')
