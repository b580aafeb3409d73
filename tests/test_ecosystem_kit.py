import random
from graphlib import TopologicalSorter

import pytest

from sykli_core import Patterns
from sykli_core.ecosystems import Layout, PackageFiles, acyclic, reachable


@pytest.mark.parametrize("seed", range(30))
def test_inputs_hold_exactly_the_chosen_packages_however_they_nest(tmp_path, seed):
    chance = random.Random(seed)
    packages = sorted({"/".join(chance.choices("ab", k=chance.randint(0, 3))) for _ in range(8)})
    file_of = {package: f"{package}/f.c".lstrip("/") for package in packages}
    chosen = chance.sample(packages, chance.randint(1, len(packages)))
    layout = Layout(str(tmp_path), tuple(sorted(file_of.values())))
    inputs = PackageFiles(layout, packages, ()).inputs(chosen[0], chosen)
    matches = Patterns(inputs, chosen[0]).matches
    assert {package for package in packages if matches(file_of[package])} == set(chosen), inputs


@pytest.mark.parametrize("seed", range(10))
def test_only_needs_that_close_a_cycle_are_dropped(seed):
    chance = random.Random(seed)
    needs = {name: chance.sample("abcdef", 2) for name in "abcdef"}
    kept = acyclic(needs)
    TopologicalSorter(kept).prepare()
    for name, others in needs.items():
        assert all(other in kept[name] or name in reachable(kept, [other]) for other in others)
