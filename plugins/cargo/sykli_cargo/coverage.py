"""The files that some task must declare in a Cargo project."""

CONFIGURATION = (
    "rust-toolchain",
    "rust-toolchain.toml",
    "rustfmt.toml",
    ".rustfmt.toml",
    "clippy.toml",
    ".clippy.toml",
)
_NAMES = frozenset(("Cargo.toml", "Cargo.lock", *CONFIGURATION))


def must_be_declared(path: str) -> bool:
    """`path` starts at the folder of the contract and of `Cargo.toml`."""
    *folders, name = path.split("/")
    if folders[:1] == ["target"] or "node_modules" in folders:
        return False
    return (
        name.endswith(".rs")
        or name in _NAMES
        or "tests" in folders
        or (folders[-1:] == [".cargo"] and name in ("config", "config.toml"))
    )
