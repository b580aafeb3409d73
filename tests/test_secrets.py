"""Masking the values of secret variables."""

import hashlib
import re

import pytest
from hypothesis import given, settings, strategies as st

from sykli_core import Digests, Log, Stream

DIGESTS = Digests("sha256", hashlib.sha256)


def words(**sizes):
    return st.text("ab*\n", **sizes).map(str.encode)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(words(min_size=2, max_size=5), min_size=1, max_size=3), st.lists(words(max_size=6)))
def test_masking_does_not_depend_on_where_chunks_end(secrets, chunks):
    log = Log()
    stream = Stream(DIGESTS, log, secrets)
    for chunk in chunks:
        stream.write(chunk)
    stream.close()
    any_secret = b"|".join(map(re.escape, sorted(secrets, key=len, reverse=True)))
    masked = re.sub(any_secret, b"***", b"".join(chunks))
    assert (log.getvalue(), stream.text) == (masked, masked.decode())
    assert stream.digest == f"sha256:{hashlib.sha256(masked).hexdigest()}"


def test_masking_does_not_shuffle_the_two_streams():
    log = Log()
    out, err = (Stream(DIGESTS, log, [b"s3cr3t-value"]) for _ in range(2))
    out.write(b"the first line\n")
    err.write(b"the second line\n")
    assert log.getvalue() == b"the first line\nthe second line\n"


@pytest.mark.parametrize(
    ("name", "value", "printed"),
    [
        ("npm_config__authToken", "s3cr3t", "$npm_config__authToken"),
        ("DATABASE_URL", "postgres://me:s3cr3t@db/x", "$DATABASE_URL"),
        ("DB_PASS", "s3cr3t", "$DB_PASS"),
        ("GH_PAT", "s3cr3t", "$GH_PAT"),
        ("GPG_PASSPHRASE", "s3cr3t", "$GPG_PASSPHRASE"),
        (
            "DEPLOY_KEY",
            "-----BEGIN-----\r\ns3cr3t-s3cr3t-s3cr3t\r\n",
            '"$DEPLOY_KEY" | tr -d "\\r"',
        ),
    ],
)
def test_secrets_are_known_by_name_or_shape(project, name, value, printed):
    project.task("tell", f"echo {printed}", inherit=[name])
    run = project.run(env={name: value})
    assert "***" in run.tasks["tell"]["stdout"]
    assert "s3cr3t" not in run.stdout + run.stderr


def test_a_secret_is_masked_in_a_task_that_was_not_given_it(project):
    project.task("write", "echo $TOKEN > ../note", pass_env=["TOKEN"])
    project.task("tell", "cat ../note", after=["write"])
    assert project.run(env={"TOKEN": "s3cr3t"}).tasks["tell"]["stdout"] == "***\n"


def test_a_receipt_does_not_let_a_secret_be_guessed_from_its_digest(project):
    project.task("use", "true", inherit=["TOKEN", "PLAIN"])
    record = project.run(env={"TOKEN": "same", "PLAIN": "same"}).tasks["use"]
    assert len(set(record["inherited_digests"].values())) == 2
