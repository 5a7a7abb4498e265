"""Renders a small page."""

import datetime

import jinja2

PAGE = """
<h1>{{ title | upper }}</h1>
<p>{{ day }}</p>
<div {{ attributes | xmlattr }}></div>
<ul>{% for item in items %}<li>{{ item }}</li>{% endfor %}</ul>
"""


def make_environment() -> jinja2.Environment:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True)
    environment.globals["day"] = datetime.date(2024, 1, 2).isoformat()
    return environment


template = make_environment().from_string(PAGE)
print(template.render(title="Plain", attributes={"id": "a"}, items=[]))
print(template.render(title="Odd", attributes={"data id": "b", "class": "wide"}, items=["one", "two"]))
