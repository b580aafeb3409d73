"""What every hash function must do, as tests.

    class TestMine(HasherConformance):
        name = "mine"
        digest_of_abc = "ba7816bf..."

No test can show that a function resists collisions, yet every hit and signature relies on it.
"""

import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from ..hashing import Digests
from ..hooks import Hasher
from ..plugins import Plugins
from .scratch import ScratchProject


class HasherConformance:
    #: The name of the `Hasher` under test.
    name: str
    #: The digest of b"abc", from the function's own specification.
    digest_of_abc: str

    @pytest.fixture
    def digests(self) -> Digests:
        return Digests(self.name, Plugins().get(Hasher, self.name).load())

    def test_it_is_the_function_that_it_claims_to_be(self, digests: Digests) -> None:
        assert digests.of(b"abc") == self.digest_of_abc

    def test_digests_are_lower_case_hex_of_one_length_and_at_least_128_bits(
        self, digests: Digests
    ) -> None:
        found = [digests.of(b"%d" % number) for number in range(1000)]
        assert len(set(map(len, found))) == 1
        assert all(re.fullmatch("[0-9a-f]{32,}", digest) for digest in found)

    def test_every_byte_and_the_length_count(self, digests: Digests) -> None:
        inputs = {bytes(size) for size in range(300)}
        inputs |= {bytes(place) + b"\1" + bytes(2999 - place) for place in range(3000)}
        assert len(set(map(digests.of, inputs))) == len(inputs)

    def test_how_the_bytes_are_cut_up_does_not_count(self, digests: Digests) -> None:
        chance = random.Random(1)
        for size in (0, 1, 64, 1025, 3_000_000):
            data = chance.randbytes(size)
            first, second = sorted(chance.randint(0, size) for _ in range(2))
            state = digests.new(data[:first])
            for piece in (data[first:second], b"", data[second:]):
                state.hexdigest()  # Asking must not end it.
                state.update(piece)
            assert state.hexdigest() == digests.of(data)

    def test_threads_do_not_disturb_each_other(self, digests: Digests) -> None:
        inputs = [bytes([number]) * 500_000 for number in range(32)]
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(digests.of, inputs)) == list(map(digests.of, inputs))

    def test_runs_and_receipts_use_it(self, project: ScratchProject) -> None:
        project.write(".sykli.toml", f"hasher = '{self.name}'")
        project.write("source", "abc")
        project.task("build", "cp source copy", inputs=["source"], outputs=["copy"])
        run = project.run()
        assert run.tasks["build"]["output_digests"] == {"copy": f"{self.name}:{self.digest_of_abc}"}
        assert project.verify(run).code == 0
        assert project.run().cached == ["build"]
        project.write("source", "abd")
        assert project.run().executed == ["build"]
