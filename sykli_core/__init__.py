"""sykli's public interface, for programs and for plugins.

    project = sykli_core.load()
    result = sykli_core.run(project)
    assert sykli_core.verify(project, result.receipt).verified

Three modules below it are public too: `sykli_core.cli` for commands, `sykli_core.ecosystems` for
ecosystem plugins and `sykli_core.testing` for tests.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from .version import __version__ as __version__

# The same imports twice: spelt out for type checkers, and made on first use for a quick start.
# A test keeps the two in step.
if TYPE_CHECKING:
    from .contract.graph import Graph as Graph
    from .contract.model import Contract as Contract, Task as Task
    from .contract.validation import parse_contract as parse_contract
    from .contract.writing import format_contract as format_contract
    from .documents import (
        canonical_json as canonical_json,
        defused as defused,
        excerpt as excerpt,
        format_duration as format_duration,
        parse_duration as parse_duration,
        plain_text as plain_text,
        pretty_json as pretty_json,
        printable as printable,
        read_bytes as read_bytes,
        read_document as read_document,
        write_atomically as write_atomically,
    )
    from .engine.capture import Log as Log, Stream as Stream
    from .engine.checkout import Checkout as Checkout
    from .engine.edits import Edits as Edits
    from .engine.entries import is_sound_entry as is_sound_entry
    from .engine.environment import (
        base_environment as base_environment,
        secret_values as secret_values,
    )
    from .engine.logs import task_log as task_log, task_logs as task_logs
    from .engine.planning import Plan as Plan, plan as plan
    from .engine.running import run as run
    from .engine.verifying import (
        Check as Check,
        Verdict as Verdict,
        Verification as Verification,
        read_receipt as read_receipt,
        verify as verify,
    )
    from .errors import (
        SykliError as SykliError,
        abridge as abridge,
        counted as counted,
        suggest as suggest,
    )
    from .files.paths import enclosing as enclosing, is_within as is_within, join as join
    from .files.patterns import Patterns as Patterns
    from .hashing import Digests as Digests
    from .hooks import (
        CacheBackend as CacheBackend,
        Command as Command,
        ContractReader as ContractReader,
        Detector as Detector,
        ExecutorProvider as ExecutorProvider,
        GovernorPolicy as GovernorPolicy,
        Hasher as Hasher,
        ReadObserver as ReadObserver,
        ReporterProvider as ReporterProvider,
        RunGuard as RunGuard,
        SignerProvider as SignerProvider,
        hookimpl as hookimpl,
    )
    from .interfaces import (
        Activity as Activity,
        Auditor as Auditor,
        Cache as Cache,
        Executor as Executor,
        Exit as Exit,
        Files as Files,
        Guard as Guard,
        Hash as Hash,
        Job as Job,
        Observer as Observer,
        Refusal as Refusal,
        Reporter as Reporter,
        Signer as Signer,
    )
    from .locks import FileLock as FileLock
    from .plugins import Plugins as Plugins
    from .policies import Policy as Policy, PolicyRefusal as PolicyRefusal, Situation as Situation
    from .project import Project as Project, Site as Site, load as load
    from .receipt import (
        Reason as Reason,
        Receipt as Receipt,
        RunResult as RunResult,
        TaskRecord as TaskRecord,
    )
    from .settings import Section as Section, Settings as Settings

_EXPORTS = {
    ".contract.graph": "Graph",
    ".contract.model": "Contract Task",
    ".contract.validation": "parse_contract",
    ".contract.writing": "format_contract",
    ".documents": (
        "canonical_json defused parse_duration plain_text pretty_json printable read_bytes "
        "excerpt format_duration read_document write_atomically"
    ),
    ".engine.capture": "Log Stream",
    ".engine.checkout": "Checkout",
    ".engine.edits": "Edits",
    ".engine.entries": "is_sound_entry",
    ".engine.environment": "base_environment secret_values",
    ".engine.logs": "task_log task_logs",
    ".engine.planning": "Plan plan",
    ".engine.running": "run",
    ".engine.verifying": "Check Verdict Verification read_receipt verify",
    ".errors": "SykliError abridge counted suggest",
    ".files.paths": "enclosing is_within join",
    ".files.patterns": "Patterns",
    ".hashing": "Digests",
    ".hooks": (
        "CacheBackend Command ContractReader Detector ExecutorProvider "
        "GovernorPolicy Hasher ReadObserver ReporterProvider RunGuard SignerProvider hookimpl"
    ),
    ".interfaces": (
        "Activity Auditor Cache Executor Exit Files Guard Hash Job Observer Refusal Reporter Signer"
    ),
    ".locks": "FileLock",
    ".plugins": "Plugins",
    ".policies": "Policy PolicyRefusal Situation",
    ".project": "Project Site load",
    ".receipt": "Reason Receipt RunResult TaskRecord",
    ".settings": "Section Settings",
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = list(_MODULE_OF)

    def __getattr__(name):
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(_MODULE_OF[name], __name__), name)
        return value
