"""Times `sykli status` on a real production of 500 operations, which leaves 1,000 records."""

import json
import statistics
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import SYKLI, measure, must, print_header, print_row

OPERATIONS = 500
REPEATS = 21


def contract() -> dict[str, object]:
    tree, source = {"kind": "source-tree"}, {"kind": "target-input", "port": "source"}
    check = {
        "kind": "check",
        "reuse": "never",
        "run": 'test -s "$SYKLI_INPUT_source/text"',
        "inputs": {"source": {"expects": tree, "from": source}},
        "subject_input": "source",
        "assertion": "the text has content",
    }
    names = [f"check_{number}" for number in range(OPERATIONS)]
    target = {
        "inputs": {"source": {"type": tree, "paths": ["text"]}},
        "profile": {"kind": "local-shell.v1", "tools": []},
        "operations": dict.fromkeys(names, check),
        "products": {"source": source},
        "required_checks": names,
    }
    return {"schema": "sykli-production-contract.v1", "targets": {"many": target}}


def main() -> None:
    with TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "text").write_text("text")
        (root / "sykli.production.json").write_text(json.dumps(contract()))
        produce = SYKLI, "produce", "many", "--jobs", "2", "--json"
        view = json.loads(subprocess.check_output(produce, cwd=root))
        print_header(f"with {view['through_sequence']:,} records", "median ms", "least ms")
        for command in ("--version", "status ID", "status ID --json", "status ID --json --summary"):
            argv = SYKLI, *command.replace("ID", view["production"]).split()
            times = [must(measure(argv, root)).ms for _ in range(REPEATS)]
            print_row(command, statistics.median(times), min(times))


if __name__ == "__main__":
    main()
