"""Ids and positions, whether they are looked up in a dict or by a search."""

from unittest import mock

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from siren_model.arrays import is_among, matches
from siren_model.data import ids
from siren_model.data.ids import Ids, Positions

NAMES = st.lists(st.text("ab0é", min_size=1, max_size=3), unique=True, max_size=12)


def positions_of(modelled, newer):
    positions = Positions(Ids.of(modelled))
    positions.add(newer)
    return positions


@given(NAMES, NAMES, NAMES, NAMES, st.sampled_from([0, 100]))
def test_an_id_keeps_its_name_through_any_two_models(old, old_newer, new, asked, copied):
    with mock.patch.object(ids, "COPIED_UP_TO", copied):
        before, after = positions_of(old, old_newer), positions_of(new, [])
        everything = np.arange(len(before))
        assert before.names(before.find(asked)) == [n for n in asked if n in old + old_newer]
        assert after.names(after.add_from(before, everything)) == before.names(everything)
        assert len(after) == len({*old, *old_newer, *new})


@given(st.lists(st.integers(0, 20)), st.sets(st.integers(0, 20)))
def test_a_look_up_in_a_sorted_array_agrees_with_numpy(wanted, values):
    wanted, ascending = np.array(wanted, int), np.array(sorted(values), int)
    rows, places = matches(wanted, ascending)
    assert wanted[rows].tolist() == ascending[places].tolist()
    assert is_among(wanted, ascending).tolist() == np.isin(wanted, ascending).tolist()
