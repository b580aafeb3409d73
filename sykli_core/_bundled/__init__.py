"""The standard plugins. A wheel holds copies here; an editable install finds them in `plugins/`."""

import os

_checkout = os.path.dirname(os.path.dirname(__path__[0]))
if not os.path.isdir(os.path.join(__path__[0], "sykli_shell")):
    __path__.extend(entry.path for entry in os.scandir(os.path.join(_checkout, "plugins")))
