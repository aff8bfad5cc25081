"""Pictures of events, of tensors and of the event rate. Pillow decodes them."""

import io
from pathlib import Path

import densefold as df
import numpy as np
import pytest
from support import command, files_in, peer, random_events

Image = peer("PIL.Image")

ORANGE, BLUE = (255, 150, 40), (40, 140, 255)
SENSOR = (40, 30)
EVENTS = random_events(5_000, SENSOR)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    df.write("in.h5", EVENTS, sensor=SENSOR)


def decoded(file):
    with Image.open(file) as image:
        return np.asarray(image)


def test_a_plane_is_drawn_by_its_signs_and_a_pair_by_its_polarities():
    plane = np.zeros((3, 640), np.float32)
    plane[0, 5], plane[2, 9] = 2, -2
    expected = np.zeros((3, 640, 3))
    expected[0, 5], expected[2, 9] = ORANGE, BLUE
    pair = np.stack([plane < 0, plane > 0])
    for tensor in plane, plane.astype(">f8", order="F"), pair, pair[None].astype(np.uint8):
        picture = df.picture(tensor)
        picture.save("a.png")
        assert picture.size == (640, 3)
        for pixels in picture, decoded("a.png"), decoded(io.BytesIO(picture._repr_png_())):
            np.testing.assert_array_equal(np.asarray(pixels), expected)


@pytest.mark.parametrize(
    ("flags", "what"),
    [
        ("voxel --bins 2", df.Representation(df.voxel_grid, bins=2)),
        ("histogram --bins 3", df.Representation(df.stacked_histogram, bins=3)),
        ("tore --bins 2 --depth 3", df.Representation(df.tore, bins=2, depth=3)),
        ("hats", df.Representation(df.hats, sensor=SENSOR)),
    ],
)
def test_it_is_the_commands_picture(flags, what):
    done = command(*flags.split(), "in.h5", "--png", "a.png")
    assert done.stdout.startswith("a.png: ") and files_in() == ["a.png", "in.h5"]
    events = df.read("in.h5")
    for source in events, df.open("in.h5"), what(events):
        np.testing.assert_array_equal(np.asarray(df.picture(source, what)), decoded("a.png"))


def test_events_need_no_options():
    command("frames", "in.h5", "--bins", 16, "--png", "a.png")
    for source in EVENTS, df.read("in.h5"), df.open("in.h5"):
        np.testing.assert_array_equal(np.asarray(df.picture(source)), decoded("a.png"))
    assert not np.asarray(df.picture(EVENTS[:0], sensor=SENSOR))[:480].any()


def test_what_cannot_be_drawn_is_refused():
    with pytest.raises(df.ArgumentError, match=r"ends in \(height, width\)"):
        df.picture(np.zeros(5))
    with pytest.raises(df.ArgumentError, match="a multiple of 120"):
        df.picture(np.zeros((4, 4, 5)), df.tore, bins=1, depth=3)
    with pytest.raises(TypeError, match="which column is which"):
        df.picture(np.zeros((1000, 4), int))
    with pytest.raises(df.ArgumentError, match=r"ends in \.png"):
        df.picture(EVENTS).save("a.jpg")
    assert "--output is required, or else --png" in command("hats", "in.h5").stderr
    assert "only one recording" in command("info", "in.h5", "in.h5", "--png", "a.png").stderr


def test_the_rates_have_their_heights():
    """ON events come at 10 kHz throughout, and OFF events at 30 kHz in the second half."""
    on, off = np.arange(0, 10**6, 100), np.linspace(500_000, 999_900, 15_000).astype(int)
    events = np.zeros(len(on) + len(off), EVENTS.dtype)
    events["t"] = np.concatenate([on, off]) - 123_456
    events["p"][: len(on)] = 1
    pixels = np.asarray(df.plot_rate(events), int)
    df.write("in.npy", np.sort(events, order="t"))
    command("info", "in.npy", "--png", "a.png")
    np.testing.assert_array_equal(decoded("a.png"), pixels)

    def row_of(colour, share):
        column = pixels[85:380, int(share * pixels.shape[1])]
        return np.abs(column - colour).sum(axis=-1).argmin()

    zero, dark = row_of(BLUE, 0.3), (30, 34, 40)
    places = [(dark, 0.3), (ORANGE, 0.8), (BLUE, 0.8), (dark, 0.8)]
    heights = np.array([zero - row_of(*each) for each in places])
    np.testing.assert_allclose(heights / heights[-1], [0.25, 0.25, 0.75, 1], atol=0.02)


@pytest.mark.parametrize("times", [[], [5], [5, 5], [-(2**63), 2**63 - 1, 0]])
def test_any_times_have_a_rate_to_draw(times):
    events = np.zeros(len(times), EVENTS.dtype)
    events["t"] = times
    df.plot_rate(events).save(Path("a.png"))
    assert decoded("a.png").shape == (*df.plot_rate(EVENTS).size[::-1], 3)
