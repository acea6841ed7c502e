from collections import Counter
from dataclasses import replace
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from intempo.app import api
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.settings.build import BuildSettings
from intempo.data_contracts.sources import Source
from intempo.tasks.musicbench.split import members_of, split_sources
from intempo.tasks.recordings.lineage import trained_sources, validating_sources
from intempo.tasks.recordings.splitter import Quota, assign_splits, check_losses

QUOTAS = {"test": Quota(4), "validation": Quota(2, grows=True)}


def source(name, *songs, edition=0, caption="Music"):
    """Its fingerprint is the numbers of the songs that it holds."""
    return Source(str(name), 0, f"{name}.wav", caption, signature=f"{songs}/{edition}", fingerprint=bytes(songs))


def sharing_a_song(fingerprints, first_new):
    pairs = combinations(range(len(fingerprints)), 2)
    return ((a, b) for a, b in pairs if b >= first_new and set(fingerprints[a]) & set(fingerprints[b]))


def assign(sources, earlier=None, quotas=QUOTAS, seed=0):
    return assign_splits(sources, earlier.editions if earlier else [], sharing_a_song, quotas, seed)


def catalogue(count):
    return [source(number, number) for number in range(count)]


def plain_sources(count):
    return [Source(f"s{n}", n, f"f{n}", "Music", signature=str(n), low_quality=n % 3 == 0) for n in range(count)]


def test_the_paper_recipe_plans_the_papers_rows(shared):
    plan = api.build(shared / "data/musiccaps/musiccaps-public.csv", recipe="paper", dry_run=True)
    assert list(plan.rows.values()) == [5121, 5121, 5121, 37_873, 0, 400, 400]
    assert (plan.low_quality_sources, plan.augmented_sources) == (1878, 3443)
    assert plan.llm_estimate.requests == round(5121 + 37_873 * 0.85)


def test_the_test_set_is_half_low_quality():
    settings = BuildSettings(test_size=20)
    members = members_of(split_sources(plain_sources(100), [], settings), settings)
    assert sorted(each.source.low_quality for each in members if each.split == "test") == [False] * 10 + [True] * 10
    assert all(each.augmented == (each.split == "train" and not each.source.low_quality) for each in members)


@given(st.lists(st.lists(st.tuples(st.integers(0, 25), st.integers(0, 2)), min_size=1, max_size=30), max_size=6))
def test_no_song_changes_sides_whatever_its_ids_and_editions_from_build_to_build(builds):
    sides, earlier = {}, None
    for seed, files in enumerate(builds):
        sources = [source(name, song, edition=edition) for name, (song, edition) in enumerate(files)]
        earlier = assign(sources, earlier, seed=seed)
        assert len(earlier.sources) + len(earlier.rejections) == len(sources)
        assert {each.fingerprint for each in earlier.sources} == {each.fingerprint for each in sources}
        for each in earlier.sources:
            assert sides.setdefault(each.fingerprint, earlier.splits[each.id]) == earlier.splits[each.id]


def test_the_order_of_rows_does_not_matter():
    assert assign(catalogue(60)).membership == assign(catalogue(60)[::-1]).membership


def test_a_test_set_that_leaves_nothing_to_train_on_is_refused():
    with pytest.raises(InputError, match="cannot hold out 5 test"):
        split_sources(plain_sources(5), [], BuildSettings(test_size=5))


def test_validation_grows_from_new_recordings_alone_and_the_test_set_stays():
    first = split_sources(plain_sources(10), [], BuildSettings())
    second = split_sources(plain_sources(100), first.editions, BuildSettings())
    assert Counter(second.splits.values()) == {"test": 2, "validation": 5, "train": 93}
    assert first.splits.items() <= second.splits.items()


def test_a_second_caption_for_held_out_audio_does_not_take_its_place():
    first = assign(table := catalogue(20))
    held = table[int(first.membership["test"][0])]
    twins = [replace(held, id="a~1"), replace(held, id="a~0", caption="Another view")]
    second = assign([*(each for each in table if each != held), *twins], first)
    assert "a~1" in second.membership["test"]
    assert [each.source_id for each in second.rejections] == ["a~0"]


def test_a_medley_of_two_splits_is_rejected_and_moves_no_song():
    first = assign(catalogue(20))
    medley = source("medley", int(first.membership["test"][0]), int(first.membership["train"][0]), 99)
    converted = [source(number, number, edition=1) for number in range(20)]
    second = assign([*converted, medley, source("new", 99)], first)
    assert second.splits == first.splits | {"new": "train"}
    assert [each.source_id for each in second.rejections] == ["medley"]


def test_losing_a_held_out_source_or_over_a_tenth_stops_a_rebuild():
    first = assign(table := catalogue(20))

    def check_without(names):
        check_losses(first.editions, assign([each for each in table if each.id not in names], first))

    check_without(first.membership["train"][:2])
    with pytest.raises(InputError, match=r"drop 3 of the dataset's 20 sources.*--prune"):
        check_without(first.membership["train"][:3])
    with pytest.raises(InputError, match=f"the held-out {first.membership['validation'][0]} "):
        check_without(first.membership["validation"][:1])


def test_training_holds_out_whole_recordings_that_its_starting_model_never_heard():
    twice = [source(f"{song}{take}", song, edition=take == "b") for song in range(6) for take in "ab"]
    editions = assign(twice, quotas={}).editions
    parent = assign([source("x", song, edition=2) for song in range(5)], quotas={}).editions
    assert len({name[0] for name in validating_sources(editions, [], sharing_a_song)}) == 1
    assert validating_sources(editions, parent, sharing_a_song) == {"5a", "5b"}
    assert len(trained_sources(editions, "train", parent, sharing_a_song)) == 10


def test_a_new_stem_joins_its_groups_split_even_while_the_mix_is_absent():
    first = assign(table := [replace(each, group=f"song {each.id}") for each in catalogue(20)])
    held = first.membership["test"][0]
    stem = replace(source("stem", 50), group=f"song {held}")
    assert assign([*table, stem], first).splits == first.splits | {"stem": "test"}
    assert assign([*(each for each in table if each.id != held), stem], first).splits["stem"] == "test"


def test_groups_can_be_renumbered_or_undone():
    first = assign([replace(each, group=each.id) for each in catalogue(20)])
    renumbered = [replace(source(n, n, edition=1), group=str(n + 1)) for n in range(20)]
    assert assign(renumbered, first).splits == first.splits
    joined = assign([replace(each, group="all") for each in catalogue(20)])
    assert len({each.recording for each in assign(catalogue(20), joined).editions}) == 20


def test_sources_that_the_table_places_count_towards_a_split_and_may_join_a_full_one():
    quotas, table = {"test": Quota(5, is_asked=True)}, [replace(source("a", 90), split="test"), *catalogue(20)]
    first = assign(table, quotas=quotas)
    assert (len(first.membership["test"]), first.splits["a"]) == (5, "test")
    table.append(replace(source("b", 91), split="test"))
    assert assign(table, assign(table, first, quotas), quotas).splits == first.splits | {"b": "test"}
