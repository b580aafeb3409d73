import json
import random
from pathlib import Path

import pytest

from sykli_core import SykliError
from sykli_production.engine.views import View
from sykli_production.storage.identity import expand, identify
from sykli_production.storage.store import Store


def rewrite(shop, facts):
    """Replace the records with these facts, correctly chained."""
    previous = None
    for sequence, fact in enumerate(facts, 1):
        record = {
            "schema": "sykli-production-record.v1",
            "production": shop.folder.name,
            "sequence": sequence,
            "previous": previous,
            "recorded_at": 0,
            "fact": fact,
        }
        previous = identify(record["schema"], record)
        file = shop.folder / f"records/{sequence:020}.json"
        file.write_text(json.dumps({"id": previous, "record": record}))


def view(shop):
    return View(Store(str(shop.store)).open(shop.folder.name))


def lose(facts):
    facts.insert(3, {"kind": "contact-lost", "attempt": facts[3]["attempt"]})


FORGERIES = {
    "has a result already": lambda facts: facts.append(facts[3]),
    "under way already": lambda facts: facts.append(facts[2]),
    "was lost": lose,
    "exit code of 0": lambda facts: facts[3]["observation"].update(exit_code=1),
    "another subject": lambda facts: facts[3]["result"]["subject"].update(content="0" * 64),
    "or assertion": lambda facts: facts[3]["result"].update(assertion="other"),
    "inputs are not": lambda facts: facts[2]["inputs"]["list"].update(content="0" * 64),
    "outputs are not": lambda facts: facts[3].update(result={"kind": "produced", "outputs": {}}),
}


def test_well_chained_records_that_could_not_have_happened_are_refused(shop):
    shop.produce()
    honest = json.dumps(shop.facts())
    rewrite(shop, json.loads(honest))
    assert view(shop).is_delivered
    for told, forge in FORGERIES.items():
        forge(facts := json.loads(honest))
        rewrite(shop, facts)
        with pytest.raises(SykliError, match=told):
            view(shop)


def test_any_changed_byte_in_a_request_or_record_is_refused(shop):
    shop.produce()
    files, chance = sorted(shop.folder.rglob("*.json")), random.Random(1)
    for _ in range(300):
        whole = (file := chance.choice(files)).read_bytes()
        changed = bytearray(whole)
        changed[chance.randrange(len(whole))] ^= 1 << chance.randrange(8)
        file.write_bytes(changed)
        with pytest.raises(SykliError, match="damaged"):
            view(shop)
        file.write_bytes(whole)


@pytest.mark.parametrize("removed", [[1], [4, 5]])
def test_removing_records_does_not_bring_back_an_earlier_pass(shop, removed):
    shop.filled["run"] = f"mkdir {shop.outside}/once"
    assert (shop.produce().code, shop.on("resume", "--retry", "filled").code) == (0, 1)
    records = sorted(shop.folder.glob("records/*"))
    for index in removed:
        records[index].unlink()
    for command in ("verify-production", "resume"):
        done = shop.on(command)
        assert (done.code, done.json["code"]) == (2, "damaged-production")
    assert len(shop.facts()) == len(records) - len(removed)
    assert shop.ask("status").json["productions"][0]["state"] == "damaged"


def test_altered_product_bytes_leave_it_complete_but_undelivered_until_rebuilt(shop):
    blob = Path(shop.produce().json["delivery"]["notes"]["availability"]["locations"][0])
    blob.unlink()
    blob.write_text("altered")
    done = shop.on("verify-production")
    assert (done.code, done.json["assessment"]["kind"]) == (1, "complete")
    assert done.json["delivery"]["notes"]["availability"]["kind"] == "unavailable"
    assert view(shop).next_step().endswith("--retry build")
    assert shop.on("resume", "--retry", "build").code == 0


def test_one_retry_restores_a_lost_input_and_goes_on(shop):
    stopped = shop.produce("--stop-after", "build")
    Path(stopped.json["delivery"]["notes"]["availability"]["locations"][0]).unlink()
    assert shop.states(shop.on("resume"))["filled"] == "blocked"
    assert shop.on("resume", "--retry", "build").code == 0


def test_lost_source_blocks_work_until_it_is_captured_again(shop):
    shop.produce("--prepare")
    for blob in (shop.store / "blobs").iterdir():
        blob.unlink()
    [reason] = shop.on("resume").json["work"]["build"]["state"]["reasons"]
    assert reason["kind"] == "artifact-unavailable"
    assert shop.produce().code == 0


def test_a_production_of_the_rust_sykli_is_not_called_damaged(shop):
    shop.produce("--prepare")
    request = json.loads((shop.folder / "request.json").read_text())
    request["context"] = {"os": "linux", "undeclared_inputs_excluded": False}
    (shop.folder / "request.json").write_text(json.dumps(request))
    assert shop.on("status").json["code"] == "damaged-production"
    shop.folder.rename(shop.folder.with_name(identify(request["schema"], request)))
    refused = shop.on("resume")
    assert (refused.code, refused.json["code"]) == (2, "foreign-production")
    assert shop.produce().code == 0
    assert {row["state"] for row in shop.ask("status").json["productions"]} == {
        "foreign",
        "delivered",
    }


def test_an_abbreviation_must_be_unique():
    assert expand("AB", ["abc", "acd"], "production", "") == "abc"
    with pytest.raises(SykliError, match="more than one"):
        expand("a", ["abc", "acd"], "production", "")
