"""Images, folders and manifests as people have them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mvmpi.data.image_files import view_numbers
from mvmpi.data.preprocessing import Preprocessing, decode
from mvmpi.data.sources import open_views
from mvmpi.errors import UserError
from tests.support import the_message

FIT = Preprocessing(32, [0] * 3, [1] * 3)
GREY = np.add.outer(3 * np.arange(40), 2 * np.arange(60)).astype(np.uint8)


def shade_of(kind, number, view):
    return 100 * kind + 20 * number + 4 * view


def write(path, shade=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", (8, 6), shade).save(path)
    return path


def shades(views):
    return [
        [
            int(views.read(row, view, FIT)[0, 0, 0]) if there else None
            for view, there in enumerate(seen)
        ]
        for row, seen in enumerate(views.present)
    ]


@pytest.mark.parametrize(
    "layout",
    [
        "{c}/{s}/{c}_{n:04}_{v1:03}.jpg",
        "{c}/{s}/{c}_{n:04}.obj.shaded_v{v1:03}.png",
        "{c}/{s}/{c}{n}/{v}.PNG",
        "{s}/{c}/{c}_{n:04}_{v1:03}.jpg",
        "{s}/{c}/object {n}/view{v1}.png",
        "{c}/{c}{n}/cam{v}_170000{n}{v1}{n}.png",
        "{c}/cam{v}/{n:04}.png",
        "seg_{s}/{c}/cam{v1}_{n:04}.png",
        "{c}/{c}{n} ({v1}).png",
        "{c}/{c}{n}_{angle}deg.png",
        "{c}/{c}{n}/{c}{n}-090-{angle:03}.JPG",
    ],
)
def test_each_layout_gives_the_same_views_and_a_missing_one_shifts_nothing(tmp_path, layout):
    expected = np.fromfunction(shade_of, (2, 3, 4), dtype=int).astype(object)
    expected[0, 1, 0] = expected[1, 2, 2] = None
    for (kind, n, v), shade in np.ndenumerate(expected):
        names = {
            "c": ["tasse a\u0300 the\u0301", "train"][kind],
            "s": "test" if n == 0 else "train",
        }
        if shade is not None:
            path = write(tmp_path / layout.format(**names, n=n, v=v, v1=v + 1, angle=90 * v), shade)
            for clutter in ".DS_Store", "Thumbs.db", f"._{path.name}":
                path.with_name(clutter).write_text("clutter")
    views = open_views([tmp_path])
    assert views.classes == ["tasse à thé", "train"]
    assert views.labels.tolist() == [0, 0, 0, 1, 1, 1]
    assert shades(views) == expected.reshape(6, 4).tolist()
    assert views.select(None).tolist() == ([0, 3] if "{s}" in layout else [*range(6)])


def test_serial_numbers_are_objects_and_the_note_names_the_other_reading(tmp_path):
    for kind in "ab":
        for number in range(1, 13):
            write(tmp_path / kind / f"image_{number:04}.jpg")
    assert open_views([tmp_path]).present.shape == (24, 1)
    assert "--layout name" in open_views([tmp_path]).describe()
    assert open_views([tmp_path], "name").present.shape == (2, 12)


def test_a_phone_s_numbers_give_an_order(tmp_path):
    for number in range(6):
        write(tmp_path / f"cup/cup{number // 3}/IMG_{998 + number}.jpg", 10 * number)
    assert shades(open_views([tmp_path])) == [[0, 10, 20], [30, 40, 50]]


@pytest.mark.parametrize(
    "files, cause",
    [
        ("a/red_1.jpg a/red_2.jpg a/blue_1.jpg a/blue_2.jpg", "Give --layout name if it is"),
        ("a/x/1.jpg a/x/1.png a/x/2.png", "are the same view of x"),
        ("a/1.jpg preview.jpg", "lie at different depths"),
        ("train/a/1.jpg test/a/2.jpg spare/a/3.jpg", "is in no split"),
        ("Cup/1.jpg cup/2.jpg", "Spell them alike"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, files, cause):
    for name in files.split():
        write(tmp_path / name)
    with pytest.raises(UserError, match=cause):
        open_views([tmp_path])


@given(st.sets(st.integers(2, 12)))
def test_counted_views_keep_their_numbers(others):
    names = [f"{number:03}" for number in (1, *others)]
    assert view_numbers(names) == {name: int(name) - 1 for name in names}


@pytest.mark.parametrize(
    "names, two_ranks, four_ranks",
    [
        ((11, 12, 13), [10, 11], [0, 10, 11, 12]),
        ((0, 10, 20), [0, 1], None),
        ((2, 4, 6), [1, 3], [0, 1, 3, 5]),
        ((0, 1, 3), [0, 1], [0, 1, 2, 3]),
    ],
)
def test_ranks_take_views_that_exist(tmp_path, names, two_ranks, four_ranks):
    for path in (f"cup/{cup}/{name}.png" for cup in "ab" for name in names):
        write(tmp_path / path)
    views = open_views([tmp_path])
    assert views.for_ranks(2) == two_ranks and views.present[:, views.for_ranks(3)].all()
    if four_ranks:
        assert views.for_ranks(4) == four_ranks
    else:
        with pytest.raises(UserError, match="at most 3 ranks"):
            views.for_ranks(4)


def _rotated():
    exif = Image.Exif()
    exif[0x0112] = 6
    return Image.fromarray(GREY).rotate(90, expand=True), "a.jpg", {"exif": exif, "quality": 98}


@pytest.mark.parametrize(
    "image, name, options",
    [
        (Image.fromarray(GREY), "a.png", {}),
        (Image.fromarray(GREY.astype(np.uint16) * 257), "a.png", {}),
        (Image.fromarray(GREY.astype(np.uint16) * 257), "a.tiff", {}),
        (Image.fromarray(GREY).convert("P"), "a.gif", {}),
        (Image.fromarray(GREY).convert("RGB").convert("CMYK"), "a.jpg", {"quality": 98}),
        (Image.fromarray(np.dstack([0 * GREY] * 3 + [255 - GREY])), "a.png", {}),
        (Image.fromarray(GREY).resize((3000, 2000)), "a.jpg", {}),
        _rotated(),
    ],
)
def test_however_it_was_saved_a_picture_is_the_same(tmp_path, image, name, options):
    image.save(tmp_path / name, **options)
    expected = np.array(Image.fromarray(GREY).resize((32, 32), Image.Resampling.BILINEAR))
    decoded = decode(tmp_path / name, 32)
    assert np.abs(FIT.fit(decoded) - expected[..., None].astype(int)).max() <= 3
    assert decoded.width <= 3000 / 8


def test_a_broken_image_is_named(tmp_path, mvmpi):
    Image.effect_noise((99, 99), 50).save(path := write(tmp_path / "chair/x.jpg"))
    path.write_bytes(path.read_bytes()[:2000])
    assert f"cannot read the image {path}" in the_message(mvmpi("eval", tmp_path, "--any-views"))


@pytest.mark.parametrize(
    "text",
    [
        "path,class,object,view\nin/a.png,thé,one,1\nin/b.png,thé,one,3\nin/c.png,cup,two,2\n",
        "\ufeffMy shots;;\r\n\r\nView ;Object ID;Label;File name;Notes\r\n"
        '1,0;one;thé;in\\a.png;\r\n;;;;\r\n03;one; thé ;in/b.png;"a;b"\r\n2;two;cup;./in/c.png\r\n',
    ],
)
def test_a_manifest_as_written_and_as_a_spreadsheet_saves_it(tmp_path, text):
    for shade, name in enumerate("abc"):
        write(tmp_path / f"in/{name}.png", shade)
    (tmp_path / "list.csv").write_bytes(text.encode())
    views = open_views([tmp_path / "list.csv"])
    assert (views.classes, views.names) == (["cup", "thé"], ["two", "one"])
    assert shades(views) == [[None, 2, None], [0, None, 1]]


@pytest.mark.parametrize(
    "text, cause",
    [
        ("a.png,cup\n", "has no header"),
        ("path,class\na.png,cup\ngone.png,cup\n", "line 3: .*gone.png does not exist"),
        ("path,class\na.png,cup, blue\n", "line 2: there are more cells"),
        ("path,class,object\na.png,cup,x\nb.png,mug,x\n", "another class or split than on line 2"),
        ("path,object,view\na.png,x,1\nb.png,x,#N/A\n", "line 3: the view is '#N/A'"),
        ("path,split\na.png,spare\n", "Write train, val or test"),
    ],
)
def test_a_bad_manifest_is_refused_by_line(tmp_path, text, cause):
    write(tmp_path / "a.png"), write(tmp_path / "b.png")
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises(UserError, match=cause):
        open_views([tmp_path / "list.csv"])
