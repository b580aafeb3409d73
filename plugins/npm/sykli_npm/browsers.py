"""Browser tests need a download of their own, which installing the packages does not make."""

import os
import re
from glob import escape, glob

from .manifests import Package

NEEDS_BROWSERS = "needs Playwright's browsers installed"
_STARTS_BROWSER = re.compile(
    r"\bplaywright test\b|\bvitest\b[^&|;\n]* --(?:project[= ])?browser(?![\w.]*=false)"
)


def lacks_browsers(package: Package, name: str, text: str) -> bool:
    uses_playwright = any("playwright" in each for each in package.all_dependencies)
    is_named = re.search(r"(?:^|[:_-])(?:browsers?|e2e)(?:$|[:_-])", name) and "build" not in name
    return bool(_STARTS_BROWSER.search(text) or (uses_playwright and is_named)) and not _installed()


def _installed() -> bool:
    if os.environ.get("PLAYWRIGHT_BROWSERS_PATH"):
        return True
    caches = (os.environ.get("XDG_CACHE_HOME") or "~/.cache", "~/Library/Caches", "~/AppData/Local")
    return any(glob(f"{escape(os.path.expanduser(each))}/ms-playwright/*-*") for each in caches)
