from dataclasses import replace

import faiss
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siren_model.data.ids import Ids, Positions
from siren_model.search import index as index_module
from siren_model.search.index import Index
from siren_model.search.inverted_lists import Prober

IDS = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=4)


@given(st.lists(IDS, unique=True), st.lists(IDS), st.lists(IDS))
def test_positions_agree_with_a_plain_list(modelled, added, asked):
    positions = Positions(Ids.of(modelled))
    plain = list(dict.fromkeys(modelled + added))
    assert positions.names(positions.add(added)) == added
    asked += [name + "x" for name in modelled]
    assert positions.find(asked).tolist() == [plain.index(name) for name in asked if name in plain]


@pytest.fixture(scope="module", params=[0, 15], ids=["inner product", "cosine"])
def large(request):
    """Clustered vectors with skewed norms, enough of them for an approximate index."""
    chance = np.random.default_rng(0)
    centres = chance.normal(size=(50, 16))
    vectors = centres[chance.integers(50, size=index_module.EXACT_UP_TO + 1000)]
    vectors = vectors + chance.normal(0, 0.5, vectors.shape)
    vectors = (vectors * chance.lognormal(0, 0.3, (len(vectors), 1))).astype(np.float32)
    queries = (centres[chance.integers(50, size=400)] + chance.normal(0, 0.5, (400, 16))).astype(
        "f"
    )
    return Index.build(vectors, queries[:300], request.param), queries[300:]


def test_a_large_index_keeps_its_recall_on_new_queries_for_a_fraction_of_the_work(large):
    index, queries = large
    assert 0 < index.probes < faiss.extract_index_ivf(index.searcher).nlist / 4
    assert index.recall(queries) >= 0.97


def test_an_index_that_was_saved_without_its_spreads_estimates_them(large):
    index, queries = large
    assert replace(index, spreads=None).recall(queries) >= 0.97


def test_probing_every_list_gives_what_faiss_finds_alone(large):
    index, queries = large
    prober, how = Prober(index.searcher, index.spreads), faiss.SearchParametersIVF(nprobe=10**6)
    for query in index.prepared(queries[:20])[:, None]:
        expected = index.searcher.search(query, 300, params=how)[1][0]
        assert sorted(prober.search(query, 20, 300, 10**6, None)) == sorted(expected)


def test_a_filter_that_rules_out_all_the_nearest_lists_keeps_the_recall(large):
    (index, queries), found = large, []
    for query in queries[:20]:
        order = np.argsort(-index.score(query, np.arange(len(index.vectors))))
        allowed = np.ones(len(order), bool)
        allowed[order[:3_000]] = False
        found += np.isin(index.search(query, 20, allowed)[0], order[3_000:3_040]).tolist()
    assert np.mean(found) >= 0.97  # this far down, rows differ by less than their codes can tell


@pytest.mark.parametrize("share", [0.0001, 0.005, 0.01, 0.02, 0.3, 0.95, 0.999])
def test_a_narrow_filter_gives_k_items_that_agree_with_brute_force(large, share):
    index, queries = large
    allowed = np.random.default_rng(1).random(len(index.vectors)) < share
    rows, agreement = np.flatnonzero(allowed), []
    for query in queries[:30]:
        found, scores = index.search(query, 20, allowed)
        best = rows[np.argsort(-index.score(query, rows))[:20]]
        assert len(set(found)) == len(best)
        assert allowed[found].all()
        assert (np.diff(scores) <= 0).all()
        agreement.append(np.isin(best, found).mean())
    assert np.mean(agreement) >= 0.97


@pytest.mark.parametrize("rated", [30, 400])
def test_a_user_who_rated_the_nearest_items_gets_the_next_ones(large, rated):
    index, queries = large
    for query in queries[:10]:
        order = np.argsort(-index.score(query, np.arange(len(index.vectors))))
        allowed = np.ones(len(order), bool)
        allowed[order[:rated]] = False
        found = index.search(query, 20, allowed)[0]
        assert len(set(found)) == 20
        assert allowed[found].all()
