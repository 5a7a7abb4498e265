"""Prepares the headers of a reply."""

import werkzeug.urls
from werkzeug.datastructures import Headers, MultiDict

BASE = "https://example.org/search"


def link(query: MultiDict) -> str:
    words = [werkzeug.urls.url_quote(word) for word in query.getlist("q")]
    return BASE + "?q=" + "+".join(words)


headers = Headers([("Content-Type", "text/plain"), ("Cache-Control", "no-store")])
for name, value in headers:
    print(name, value, sep=": ")
query = MultiDict([("q", "red shoes"), ("q", "size 9"), ("page", "2")])
headers.add("Link", link(query))
print(len(headers))
