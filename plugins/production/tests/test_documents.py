import json

import jsonschema
import pytest

from sykli_core.testing import needs


def test_real_documents_fit_their_schemas(shop, project):
    needs("go")
    stopped = shop.produce("--stop-after", "build", "--summary").json
    documents = [stopped, shop.on("resume").json, shop.on("diagnostics", "build").json]
    commands = ["targets", "status", "plan --target notes", "status nope"]
    documents += [shop.ask(*command.split()).json for command in commands]
    tree = shop.store / "blobs" / stopped["inputs"]["src"]["content"]
    documents.append(json.loads(tree.read_bytes()))
    project.write("app/go.mod", "module example.com/app\n")
    project.write("app/main.go", "package main\n\nfunc main() {}\n")
    documents.append(project.sykli("init", "--production", "app/p.json", "--smoke", "true").json)
    assert len({document["schema"] for document in documents}) == 9
    for document in documents:
        schema = project.sykli("schema", document["schema"]).json
        jsonschema.validate(document, schema)
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(dict.fromkeys(document) | {"schema": document["schema"]}, schema)
