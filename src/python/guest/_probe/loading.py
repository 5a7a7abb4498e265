"""Notes whether the package was asked for at all."""

from __future__ import annotations

import sys

from _probe.notes import NOTES, quietly, send
from _probe.owners import SITE, contents

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class ImportWatch:
    """Listens to the finder of site-packages until the package is asked for."""

    def __init__(self) -> None:
        finders: dict[str, Any] = sys.path_importer_cache
        self.finder = finders[SITE]
        self.find_spec = self.finder.find_spec
        self.names = set() if contents.works_unimported else {name.partition(".")[0] for name in contents.modules}
        self.loaded = False
        self.finder.find_spec = self.listen

    def listen(self, name: str, *rest: object, **named: object) -> object:
        quietly(self.note, [name])
        return self.find_spec(name, *rest, **named)

    def note(self, asked: list[str]) -> None:
        if self.loaded or (self.names and self.names.isdisjoint(asked)):
            return
        self.loaded = True
        del self.finder.find_spec
        send(NOTES, "loaded")
        if contents.has_compiled_code or not contents.modules:
            send(NOTES, "package_unseen")
