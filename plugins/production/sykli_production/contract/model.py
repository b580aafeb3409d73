"""The `sykli-production-contract.v1` document, and what follows from a target's declaration."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

DEFAULT_NAME = "sykli.production.json"
#: As an entry of `paths`, the contract's own folder.
WHOLE_FOLDER = "."


class Strict(Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    pass


class Variant(Strict, frozen=True, tag_field="kind"):
    """One of several shapes, which JSON tells apart by `kind`."""

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class SourceTree(Variant, frozen=True, tag="source-tree"):
    pass


class Directory(Variant, frozen=True, tag="directory"):
    pass


class File(Variant, frozen=True, tag="file"):
    media_type: Literal["application/octet-stream"]


class Executable(Variant, frozen=True, tag="executable"):
    format: Literal["elf", "macho"]
    architecture: Literal["x86_64", "aarch64"]


ArtifactType = SourceTree | Directory | File | Executable


class TargetInput(Variant, frozen=True, tag="target-input"):
    port: str


class OperationOutput(Variant, frozen=True, tag="operation-output"):
    operation: str
    port: str


Binding = TargetInput | OperationOutput


class Source(Strict, frozen=True):
    type: ArtifactType
    paths: tuple[str, ...]


class Input(Strict, frozen=True, rename={"origin": "from"}):
    expects: ArtifactType
    origin: Binding


class Output(Strict, frozen=True):
    type: ArtifactType
    collect: str
    validator: Literal["builtin.v1"]


class Operation(Strict, frozen=True):
    kind: Literal["transform", "check"]
    reuse: Literal["never"]
    run: str
    inputs: dict[str, Input]
    outputs: dict[str, Output] = {}
    subject_input: str | None = None
    assertion: str | None = None

    @property
    def needs(self) -> list[str]:
        """The operations whose outputs it takes."""
        origins = (each.origin for each in self.inputs.values())
        return sorted({o.operation for o in origins if isinstance(o, OperationOutput)})


class Profile(Strict, frozen=True, omit_defaults=True):
    kind: Literal["local-shell.v1"]
    tools: tuple[str, ...]
    #: Commands that identify what a tool's own bytes do not, as when it is only a launcher.
    versions: tuple[str, ...] = ()
    #: Variables that reach the operations besides PATH, HOME and TMPDIR.
    inherit: tuple[str, ...] = ()


class Target(Strict, frozen=True):
    inputs: dict[str, Source]
    profile: Profile
    operations: dict[str, Operation]
    products: dict[str, Binding]
    required_checks: tuple[str, ...]

    def type_of(self, binding: Binding) -> ArtifactType | None:
        """None if the binding leads nowhere."""
        port: Source | Output | None
        if isinstance(binding, TargetInput):
            port = self.inputs.get(binding.port)
        else:
            operation = self.operations.get(binding.operation)
            port = operation.outputs.get(binding.port) if operation else None
        return port.type if port else None

    def select(self) -> dict[str, list[str]]:
        """The operations that the products and required checks need, in order, each with why."""
        from graphlib import TopologicalSorter

        reasons: dict[str, list[str]] = {}
        needs: dict[str, list[str]] = {}
        pending = list(self._demands())
        for name, reason in pending:
            reasons.setdefault(name, []).append(reason)
            if name not in needs:
                needs[name] = self.operations[name].needs
                pending += ((needed, f"input-for:{name}") for needed in needs[name])
        order = TopologicalSorter(dict(sorted(needs.items()))).static_order()
        return {name: sorted(reasons[name]) for name in order}

    def selected_sources(self) -> dict[str, Source]:
        inputs = (each for name in self.select() for each in self.operations[name].inputs.values())
        bindings = (*self.products.values(), *(each.origin for each in inputs))
        ports = {binding.port for binding in bindings if isinstance(binding, TargetInput)}
        return {port: self.inputs[port] for port in sorted(ports)}

    def _demands(self) -> Iterator[tuple[str, str]]:
        for product, binding in self.products.items():
            if isinstance(binding, OperationOutput):
                yield binding.operation, f"product:{product}"
        for check in self.required_checks:
            yield check, "required-check"


class Contract(Strict, frozen=True):
    schema: Literal["sykli-production-contract.v1"]
    targets: dict[str, Target]
