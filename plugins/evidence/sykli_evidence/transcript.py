"""Decodes a collection's responses, and joins the pages of each listing."""

from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from .bundle import PAGE_LIMIT, Gap, Response
from .formats import MALFORMED
from .github import L, Page

T = TypeVar("T")


class Coverage(Struct, frozen=True):
    complete: bool
    pages: int
    observed: int
    total: int | None
    #: Why the listing is incomplete.
    note: str | None


class Listing(Struct, Generic[L], frozen=True):
    records: list[L]
    coverage: Coverage
    #: Set if a page is unusable.
    gap: Gap | None


class UnusableError(Exception):
    """A response is absent, refused or malformed. `code` is the code of the resulting gap."""

    def __init__(self, code: str, detail: str):
        super().__init__(detail)
        self.code = code


class Transcript:
    """Responses and their bodies. `troubles` says, for each role, why reading it failed."""

    def __init__(
        self,
        responses: Sequence[Response],
        objects: Mapping[str, bytes],
        troubles: Mapping[str, str],
    ):
        self._responses, self._objects, self._troubles = responses, objects, troubles
        # A confirmation usually repeats the first reading byte for byte.
        self._decoded: dict[tuple[str, object], Any] = {}

    def single(self, role: str, model: type[T]) -> T:
        """Raises `UnusableError`."""
        decoded: T = self._decode(self._response(role, 1), model)
        return decoded

    def listing(self, role: str, model: type[Page[L]] | type[list[L]]) -> Listing[L]:
        records: list[L] = []
        totals: list[int | None] = []
        gap = note = None
        try:
            for number in range(1, PAGE_LIMIT + 1):
                response = self._response(role, number)
                page, place = self._decode(response, model), f"sha256:{response.object}#"
                total = None
                if isinstance(page, Page):
                    place += f"/{page.__struct_encode_fields__[0]}"  # GitHub's name for `records`.
                    total, page = page.total_count, page.records
                totals.append(total)
                records += (replace(each, reference=f"{place}/{i}") for i, each in enumerate(page))
                if not response.next:
                    break
            else:
                note = f"there is more after the limit of {PAGE_LIMIT} pages"
        except UnusableError as error:
            gap, note = Gap(role, error.code, str(error)), f"page {len(totals) + 1} is unusable"
        if not note and (others := [each for each in totals if each not in (None, len(records))]):
            note = f"GitHub counts {others[0]}, but listed {len(records)}"
        total = totals[0] if totals else None
        return Listing(records, Coverage(not note, len(totals), len(records), total, note), gap)

    def _response(self, role: str, page: int) -> Response:
        for response in self._responses:
            if (response.role, response.page) == (role, page):
                return response
        raise UnusableError("provider-unavailable", f"page {page} of {role} was not collected")

    def _decode(self, response: Response, model: type[object]) -> Any:
        if response.status != 200 or response.object is None:
            code = "provider-denied" if response.status in (401, 403) else "provider-unavailable"
            trouble = self._troubles.get(response.role, "no response")
            raise UnusableError(code, f"{response.endpoint}: {trouble}")
        key = response.object, model
        if key not in self._decoded:
            try:
                self._decoded[key] = msgspec.json.decode(self._objects[response.object], type=model)
            except MALFORMED as error:
                detail = f"{response.endpoint}: {error}"
                raise UnusableError("unsupported-response", detail) from None
        return self._decoded[key]
