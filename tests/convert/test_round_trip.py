from random import Random

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from convert.random_programs import RandomProgram
from convert.scripted_runs import checked_deck


@pytest.mark.parametrize("exact", [True, False])
@settings(max_examples=40)
@given(seed=st.integers(0, 2**32))
@example(seed=745)  # The export's survey skips iterations, and meets a put with no target.
def test_a_random_program_comes_back_from_its_deck(seed, exact):
    checked_deck(RandomProgram(Random(seed)).run(), exact)
