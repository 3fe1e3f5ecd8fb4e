"""No model is judged, or makes a choice, on what it or its starting point learned."""

import hashlib
import shutil

import numpy as np
import pytest
from PIL import Image

from mvmpi.data.sources import open_views
from mvmpi.data.splits import Earlier, divide, has_test_names, use_test_split
from mvmpi.errors import UserError


def write(root, counts, pattern="{kind}/image_{number}.bmp", seed=0):
    """Every file has the same size."""
    random = np.random.default_rng(seed)
    for kind, numbers in counts.items():
        for number in numbers:
            path = root / pattern.format(kind=kind, number=number)
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(random.integers(256, size=(4, 4), dtype=np.uint8)).save(path)
    return root


def trained(path, *earlier, seed=0, fold=None):
    """Give the model as a later one sees it, and its objects: learned, validated on, tested on."""
    views = open_views([path])
    parts = divide(views, seed, fold, earlier)
    model = Earlier(parts.stored | {"data": views.digest}, views.classes)
    tested = np.flatnonzero(views.splits == "test")
    return model, *({*map(views.key, each)} for each in (parts.learn, parts.validation, tested))


def judged(path, model):
    use_test_split(views := open_views([path]), model.training)
    return {*map(views.key, views.select(None))}


@pytest.fixture
def data(tmp_path):
    return write(tmp_path / "data", {"a": range(50), "b": range(50)})


def test_seeded_tenths_are_set_aside(data):
    model, learn, validation, test = trained(data)
    assert (len(learn), len(validation), len(test), len(learn | validation | test)) == (
        81,
        9,
        10,
        100,
    )
    assert judged(data, model) == test == trained(data)[3] != trained(data, seed=1)[3]


def test_folds_part_the_objects_evenly(data):
    folds = [trained(data, fold=(number, 5))[3] for number in range(1, 6)]
    assert len(set().union(*folds)) == 100
    assert all(sorted(key[0] for key in fold) == sorted(10 * "ab") for fold in folds)


def test_grown_data_keeps_both_sets_and_a_new_class_gets_its_share(data):
    first, learn, validation, test = trained(data)
    write(data, {"a": range(50, 57), "c": range(20)}, seed=1)
    second, _, next_validation, next_test = trained(data, first, seed=5)
    assert judged(data, first) == test and judged(data, second) == next_test
    assert validation < next_validation and test < next_test
    assert not learn & (next_validation | next_test)
    assert [key[0] for key in next_test - test] == ["c", "c"]


def test_other_images_under_the_same_names_are_other_data(data, tmp_path):
    model, *_, test = trained(data)
    other = write(tmp_path / "other", {"a": range(50), "b": range(50)}, seed=1)
    shutil.copy(data / f"{min(test)}.bmp", other / f"{min(test)}.bmp")
    assert len(judged(other, model)) == 100
    assert has_test_names(open_views([other]), model.training)
    both, *_, other_test = trained(other, model, fold=(1, 4))
    assert (judged(other, both), judged(data, both)) == (other_test, test) and len(other_test) == 25


def test_a_fold_that_the_starting_model_learned_is_refused(data):
    model, *_, test = trained(data, fold=(1, 5))
    assert trained(data, model, fold=(1, 5))[3] == test
    with pytest.raises(UserError, match="another way"):
        trained(data, model, fold=(2, 5))


def test_a_split_that_a_teacher_or_a_manifest_contradicts_is_refused(data):
    (model, *_, test), other = trained(data, fold=(1, 5)), trained(data, fold=(2, 5))[0]
    assert trained(data, Earlier({"split_seed": 7}), model)[3] == test
    with pytest.raises(UserError, match="another way"):
        trained(data, model, other)
    rows = (f"{k}/image_{n}.bmp,{k},{'train' if n else 'test'}\n" for k in "ab" for n in range(50))
    (data / "list.csv").write_text("path,class,split\n" + "".join(rows))
    with pytest.raises(UserError, match="another way"):
        trained(data / "list.csv", model)


def test_a_version_1_model_keeps_its_validation_objects(tmp_path):
    counts = {"a": range(25), "b": [0], "c": range(25)}
    write(tmp_path / "train", counts)
    lots = sorted(
        (kind, hashlib.sha256(f"3 {kind}/train/image_{number}".encode()).digest(), number)
        for kind in counts
        for number in counts[kind]
    )
    validation = trained(tmp_path, Earlier({"split_seed": 3}))[2]
    assert validation == {f"{kind}/image_{number}" for kind, _, number in lots[9::10]}


def test_validation_objects_are_found_where_each_split_has_the_same_names(tmp_path):
    for seed, split in enumerate(["test", "train"]):
        write(tmp_path / split, {"a": range(20), "b": range(20)}, seed=seed)
    model, _, validation, _ = trained(tmp_path)
    write(tmp_path / "train", {"a": range(20, 27)})
    assert trained(tmp_path, model)[2] == validation


def test_with_no_test_split_no_choice_is_made_on_what_eval_judges(tmp_path):
    write(tmp_path / "train", {"a": range(20), "b": range(20)})
    write(tmp_path / "val", {"a": range(20, 25), "b": range(20, 25)})
    model, learn, validation, _ = trained(tmp_path)
    assert len(validation) == 4 and not judged(tmp_path, model) & (learn | validation)
    write(tmp_path / "test", {"a": [30]})
    assert len(trained(tmp_path)[2]) == 10


def test_a_manifest_s_images_of_one_name_are_told_apart(tmp_path):
    counts = {f"{kind}/s{shoot}": range(10) for kind in "ab" for shoot in range(10)}
    paths = sorted(write(tmp_path, counts).rglob("*.bmp"))
    rows = (f"{path.relative_to(tmp_path)},{path.parent.parent.name}\n" for path in paths)
    (tmp_path / "list.csv").write_text("path,class\n" + "".join(rows))
    assert len(judged(tmp_path / "list.csv", trained(tmp_path / "list.csv")[0])) == 20


def test_a_class_s_only_object_is_learned(tmp_path):
    write(tmp_path, {"a": range(10), "b": [0], "c": range(10)})
    assert "b/image_0" in trained(tmp_path)[1]


def test_a_folder_round_the_classes_is_named(data):
    with pytest.raises(UserError, match="only the class 'data'"):
        trained(data.parent)
