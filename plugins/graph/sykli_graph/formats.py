"""A graph as lines of text: a tree, Mermaid or DOT."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from sykli_core import counted, format_duration, printable

from .model import Node, TaskGraph

#: Below this depth a tree starts again at the margin, so a long chain costs no more than its rows.
_DEEPEST = 20
_CRITICAL_COLOUR = "#d9480f"
#: In a label: HTML, Markdown, links, and two words after which entities are misread.
_MERMAID_MARKUP = re.compile(r"[^\w ./:-]|^-|\.(?= )|\b_|_\b|:(?=//)|s(?=tyle)|c(?=lassDef)")


def tree(graph: TaskGraph) -> Iterator[str]:
    """The tasks that nothing waits for, each above what it needs. No branch is drawn twice."""
    nodes, critical = {node.name: node for node in graph.tasks}, set(graph.critical_path)
    needed = {name for node in graph.tasks for name in node.after}
    tops = [name for name in nodes if name not in needed]
    drawn: set[str] = set()
    for top in tops:
        pending = [(top, "", "")]
        while pending:
            name, lead, indent = pending.pop()
            node, remark = nodes[name], ""
            if node.after and name in drawn and lead:
                remark = "  (drawn elsewhere)"
            elif node.after and len(indent) >= 4 * _DEEPEST:
                remark = "  (drawn elsewhere)"
                tops.append(name)
            else:
                for index, each in enumerate(reversed(node.after)):
                    branch, stem = ("├── ", "│   ") if index else ("└── ", "    ")
                    pending.append((each, indent + branch, indent + stem))
            drawn.add(name)
            yield lead + "  ".join(_label(node)) + (" *" if name in critical else "") + remark
    if graph.critical_path:
        yield ""
        yield _critical_line(graph, nodes)


def mermaid(graph: TaskGraph) -> Iterator[str]:
    ids, critical = _ids(graph), set(pairwise(graph.critical_path))
    yield "flowchart LR"
    for node in graph.tasks:
        yield f'    {ids[node.name]}["{"<br>".join(map(_for_mermaid, _label(node)))}"]'
    for edge in _edges(graph):
        yield f"    {ids[edge[0]]} {'==>' if edge in critical else '-->'} {ids[edge[1]]}"
    if graph.critical_path:
        yield f"    classDef critical stroke:{_CRITICAL_COLOUR},stroke-width:3px"
        yield f"    class {','.join(ids[name] for name in graph.critical_path)} critical"


def dot(graph: TaskGraph) -> Iterator[str]:
    ids, critical = _ids(graph), {*graph.critical_path, *pairwise(graph.critical_path)}
    bold = f'color="{_CRITICAL_COLOUR}", penwidth=3'
    yield from ("digraph tasks {", "    rankdir=LR;", "    node [shape=box, style=rounded];")
    for node in graph.tasks:
        label = "\\n".join(map(_for_dot, _label(node)))
        style = f", {bold}" if node.name in critical else ""
        yield f'    {ids[node.name]} [label="{label}"{style}];'
    for edge in _edges(graph):
        style = f" [{bold}]" if edge in critical else ""
        yield f"    {ids[edge[0]]} -> {ids[edge[1]]}{style};"
    yield "}"


FORMATS: dict[str, Callable[[TaskGraph], Iterator[str]]] = {
    "tree": tree,
    "mermaid": mermaid,
    "dot": dot,
}


def _critical_line(graph: TaskGraph, nodes: dict[str, Node]) -> str:
    path = graph.critical_path
    untimed = sum(nodes[name].duration_ms is None for name in path)
    facts = [format_duration(graph.critical_path_ms)] if untimed < len(path) else []
    facts += [f"{counted(untimed, 'task')} not timed yet"] if untimed else []
    return f"* critical path ({', '.join(facts)}): {' -> '.join(path)}"


def _label(node: Node) -> list[str]:
    took = [] if node.duration_ms is None else [format_duration(node.duration_ms)]
    return [printable(node.name), *took]


def _ids(graph: TaskGraph) -> dict[str, str]:
    return {node.name: f"t{index}" for index, node in enumerate(graph.tasks)}


def _edges(graph: TaskGraph) -> list[tuple[str, str]]:
    return [(each, node.name) for node in graph.tasks for each in node.after]


def _for_mermaid(text: str) -> str:
    # Mermaid finds maths and icons after decoding entities, so a zero-width space breaks them.
    parted = re.sub(r"(?<=\$)(?=\$)|(?<=:)(?=fa-)", "\u200b", text)
    return _MERMAID_MARKUP.sub(lambda found: f"#{ord(found[0])};", parted)


def _for_dot(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
