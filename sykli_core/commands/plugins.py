"""`sykli plugins`."""

import click
from msgspec import Struct

from ..cli import current_site, json_option, print_json, say
from ..hooks import HOOK_OF


class Plugin(Struct):
    name: str
    distribution: str
    enabled: bool
    #: The names of its records, by hook.
    provides: dict[str, list[str]] = {}


class PluginList(Struct, kw_only=True):
    schema: str = "sykli-plugins.v1"
    plugins: list[Plugin]


DOCUMENTS = [PluginList]


@click.command()
@json_option
def command(as_json: bool) -> None:
    """List the installed plugins and what each provides.

    Exits 0, or 2 if a plugin does not load or two provide the same thing.
    """
    installed = current_site().plugins
    plugins = {
        name: Plugin(name, origin.distribution, name not in installed.disabled)
        for name, origin in installed.origins.items()
    }
    for kind, hook in HOOK_OF.items():
        for name, (plugin, _) in installed.provided(kind).items():
            plugins[plugin].provides.setdefault(hook.removeprefix("sykli_"), []).append(name)
    if as_json:
        print_json(PluginList(plugins=list(plugins.values())))
        return
    for each in plugins.values():
        say(f"{each.name} ({each.distribution}){'' if each.enabled else ': disabled'}", bold=True)
        for hook, names in each.provides.items():
            say(f"    {hook.replace('_', ' ')}: {', '.join(names)}")
