import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array, csgraph

from busdata.graph import components


@given(st.lists(st.tuples(st.integers(0, 39), st.integers(0, 39)), max_size=60))
def test_components_are_scipys(edges):
    a, b = np.array(edges, np.intp).reshape(-1, 2).T
    _, expected = csgraph.connected_components(coo_array((np.ones(len(a)), (a, b)), shape=(40, 40)), directed=False)
    assert components(40, a, b).tolist() == expected.tolist()


def test_a_long_shuffled_chain_is_one_component():
    order = np.random.default_rng(0).permutation(100_000)
    assert not components(len(order), order[:-1], order[1:]).any()
