"""Small copies of questions' images, each in the page once."""

from collections.abc import Iterable
from pathlib import Path

from promptablate.core.image import Image
from promptablate.reports.document import Picture
from promptablate.reports.phrasing import Phrasing
from promptablate.reports.text import shortened
from promptablate.store.images import shown_copy

_SIDE = 720
# This bounds the page's size, whatever the study's.
MOST_BYTES = 8_000_000


class Pictures:
    def __init__(self, workspace: Path | None, say: Phrasing) -> None:
        self._workspace, self._say = workspace, say
        self.kept: dict[str, Image] = {}
        self._shown: dict[str, Picture] = {}
        self._bytes = 0

    def of(self, names: Iterable[str]) -> tuple[Picture, ...]:
        return tuple(self._shown.get(name) or self._add(name) for name in names)

    def _add(self, name: str) -> Picture:
        if Image(name).is_remote:
            # Without its query, which may be what gives access to it.
            address = shortened(name.partition("?")[0], 200)
            return Picture(absent=self._say("questions.image_address", address=address))
        workspace = self._workspace if self._bytes < MOST_BYTES else None
        if not (copy := workspace and shown_copy(workspace, name, _SIDE)):
            return Picture(absent=self._say("questions.image_left_out"))
        anchor = f"picture-{len(self.kept)}"
        self.kept[anchor], self._bytes = copy, self._bytes + copy.size
        self._shown[name] = Picture(anchor, copy.width, copy.height)
        return self._shown[name]
