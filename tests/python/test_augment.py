"""Augment beside tonic's random steps and evlib's augmentor. tests/events has the exact results."""

import dataclasses
import importlib.util
import pickle
import sys
from pathlib import Path
from types import SimpleNamespace

import densefold as df
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import missing, peer, random_events

torch = peer("torch")
stats = peer("scipy.stats")
T = peer("tonic.transforms")

SENSOR, SIZE = (32, 32), (32, 32, 2)
EVENTS = random_events(4000, SENSOR, 10_000).astype([(name, "i8") for name in "txyp"])
EVENTS["t"][[0, -1]] = 0, 9999


@pytest.fixture(autouse=True)
def seeded():
    np.random.seed(0)


def ours(steps, count, events=EVENTS, **options):
    """So many augmented copies as frames, by default ten of 1 ms."""
    options = {"sensor": SENSOR, "window_us": 1000, "dtype": "int32"} | options
    return df.batch(df.frames, [events] * count, augment=steps, seed=1, **options)


def theirs(step, count, events=EVENTS, **options):
    options = {"sensor": SENSOR, "window_us": 1000, "start_us": 0, "end_us": 10_000} | options
    copies = [step(events.copy()) for _ in range(count)]
    return df.batch(df.frames, copies, max_backstep_us=None, dtype="int32", **options)


def assert_alike(first, second):
    assert stats.ks_2samp(first, second).pvalue > 0.001


def totals(frames):
    return frames.sum(axis=(1, 2, 3, 4))


def centre_of_loss(frames, axis):
    """Where along an axis each copy's missing events were."""
    lost = (ours(None, 1) - frames).sum(axis=tuple({1, 2, 3, 4} - {axis}))
    return lost @ np.arange(lost.shape[1]) / lost.sum(axis=1)


def test_dropping_at_random_keeps_each_event_as_often_as_tonic():
    made, peers = ours(df.Augment().drop(0.3), 200), theirs(T.DropEvent(0.3), 200)
    # tonic drops an exact number, and we each event by itself.
    assert stats.kstest(totals(made), stats.norm(2800, np.sqrt(4000 * 0.21)).cdf).pvalue > 0.001
    alone = ours(None, 1)[0] == 1
    assert_alike(made.sum(axis=0)[alone], peers.sum(axis=0)[alone])
    assert_alike(
        totals(ours(df.Augment().drop(0.1, 0.7), 300)), totals(theirs(T.DropEvent((0.1, 0.7)), 300))
    )


def test_dropping_by_time_and_by_area_as_tonic():
    made = ours(df.Augment().drop_time(0.1, 0.5), 300)
    peers = theirs(T.DropEventByTime((0.1, 0.5)), 300)
    assert_alike(totals(made), totals(peers))
    assert_alike(centre_of_loss(made, 1), centre_of_loss(peers, 1))

    made, peers = ours(df.Augment().drop_area(0.4), 300), theirs(T.DropEventByArea(SIZE, 0.4), 300)
    assert_alike(totals(made), totals(peers))
    for axis in 3, 4:
        assert_alike(centre_of_loss(made, axis), centre_of_loss(peers, axis))


def test_event_drop_as_tonic():
    made, peers = ours(df.Augment().event_drop(), 600), theirs(T.EventDrop(SIZE), 600)
    # Rounded, since tonic's drop at random is of an exact number.
    assert_alike(np.round(totals(made) / 400), np.round(totals(peers) / 400))
    assert_alike(totals(made)[totals(made) > 3700], totals(peers)[totals(peers) > 3700])


def test_jitter_as_tonic():
    burst = np.zeros(20_000, EVENTS.dtype)
    burst["t"], burst["x"], burst["y"] = 5000, 16, 16

    def places(frames, axis):
        counts = frames.sum(axis=tuple({0, 1, 2, 3, 4} - {axis}))
        return np.repeat(np.arange(len(counts)), counts)

    fine = {"window_us": 50, "start_us": 0, "end_us": 10_000}
    made = ours(df.Augment().jitter_time(700), 1, burst, **fine)
    assert_alike(places(made, 1), places(theirs(T.TimeJitter(700), 1, burst, **fine), 1))

    made = ours(df.Augment().jitter_pixels(2.5), 1, burst)
    # tonic cuts the fractions off, and we round.
    halves = burst.astype([("t", "i8"), ("x", "f8"), ("y", "f8"), ("p", "i8")])
    jittered = T.SpatialJitter(SIZE, var_x=2.5**2, var_y=2.5**2)(halves)
    for axis, name in (4, "x"), (3, "y"):
        assert_alike(places(made, axis), np.round(jittered[name]))
    spread = made[0].sum(axis=(0, 1))
    assert stats.chi2_contingency(spread[13:20, 13:20]).pvalue > 0.001, "x and y are independent"


def test_skew_and_noise_as_tonic():
    ours(df.Augment().skew_time(0.5, 2), 300, window_us=200, sensor=(32, 32))
    lengths = [len(each.windows) for each in df.last_report().samples]
    assert_alike(lengths, [T.TimeSkew((0.5, 2))(EVENTS)["t"][-1] // 200 + 1 for _ in range(300)])

    made = ours(df.Augment().noise(100, 900), 200) - ours(None, 1)
    peers = theirs(T.UniformNoise(SIZE, (100, 900)), 200) - ours(None, 1)
    assert_alike(totals(made), totals(peers))
    for axis in 1, 2, 3, 4:
        others = tuple({0, 1, 2, 3, 4} - {axis})
        assert stats.chi2_contingency([made.sum(others), peers.sum(others)]).pvalue > 0.001


@pytest.mark.parametrize(
    ("steps", "step", "axis"),
    [
        (df.Augment().flip_left_right(0.3), T.RandomFlipLR(SIZE, 0.3), -1),
        (df.Augment().flip_up_down(0.3), T.RandomFlipUD(SIZE, 0.3), -2),
        (df.Augment().flip_polarity(0.3), T.RandomFlipPolarity(0.3), -3),
    ],
)
def test_flips_as_tonic(steps, step, axis):
    plain = ours(None, 1)[0]
    counts = [
        [
            sum(np.array_equal(each, wanted) for each in made)
            for wanted in (plain, np.flip(plain, axis))
        ]
        for made in (ours(steps, 400), theirs(step, 400))
    ]
    assert np.sum(counts) == 800
    assert stats.chi2_contingency(counts).pvalue > 0.001


def test_crops_as_tonic_and_shifts_evenly():
    steps = df.Augment().crop((8, 20)).shift(3, 0)
    draws = [steps.draw(SENSOR, seed=2, sample=i) for i in range(700)]
    grid = np.array([(0, x, y, 0) for x, y in np.ndindex(SENSOR)], EVENTS.dtype)
    grid["t"] = np.arange(len(grid))
    corners = np.divmod([T.RandomCrop(SIZE, (8, 20))(grid)["t"][0] for _ in range(700)], 32)
    for axis, last in enumerate((24, 12)):
        own = np.array([each.crop[axis] for each in draws])
        assert own.max() == last  # tonic never reaches that.
        assert_alike(own[own < last], corners[axis])
    shifts, counts = np.unique([each.shift for each in draws], axis=0, return_counts=True)
    assert shifts.tolist() == [[x, 0] for x in range(-3, 4)]
    assert stats.chisquare(counts).pvalue > 0.001


def rotated(tensor, angle, interpolation):
    """What torchvision's rotate is defined as."""
    height, width = tensor.shape[-2:]
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    matrix = torch.tensor([[[cos, -sin * height / width, 0], [sin * width / height, cos, 0]]])
    grid = torch.nn.functional.affine_grid(matrix, (1, *tensor.shape), align_corners=False)
    turned = torch.nn.functional.grid_sample(tensor[None].double(), grid, "nearest", "zeros", False)
    return turned[0].to(tensor.dtype)


@pytest.fixture
def evlib(monkeypatch):
    """Only its augmentor's two files, since the package imports much more."""
    folder = Path((importlib.util.find_spec("evlib") or missing("evlib")).origin).parent
    stand_in = SimpleNamespace(InterpolationMode=SimpleNamespace(NEAREST=None), rotate=rotated)
    for name in "torchvision.transforms", "torchvision.transforms.functional":
        monkeypatch.setitem(sys.modules, name, stand_in)
    for name in "sequence", "augment":
        spec = importlib.util.spec_from_file_location(
            f"evlib.data.{name}", folder / f"data/{name}.py"
        )
        monkeypatch.setitem(sys.modules, spec.name, module := importlib.util.module_from_spec(spec))
        spec.loader.exec_module(module)
    return module


@pytest.mark.parametrize("sensor", [(76, 60), (160, 90), (33, 47)])
def test_flips_rotations_zooms_and_boxes_are_evlibs(evlib, sensor, monkeypatch):
    events = random_events(40_000, sensor)
    histogram = df.Representation(df.stacked_histogram, bins=2, sensor=sensor)
    plain = torch.from_numpy(histogram(events))
    random = np.random.default_rng(0)
    corners = np.sort(random.uniform(0, 1, (12, 2, 2)) * (np.array(sensor) - 1), axis=1)
    boxes = np.column_stack([corners[:, 0], corners[:, 1] - corners[:, 0], np.arange(12)])
    centred = np.column_stack([boxes[:, 4], corners.mean(axis=1), boxes[:, 2:4]])
    steps = df.Augment().flip_left_right().rotate(2, 6, 0.4).zoom(in_share=0.5)
    draws = [steps.draw(sensor, seed=3, sample=i, boxes=boxes) for i in range(60)]
    made = df.batch(histogram, [events] * len(draws), augment=draws)

    augmentor = evlib.SequenceAugmentor()
    for draw, tensor in zip(draws, made, strict=True):
        monkeypatch.setattr(augmentor, "_sample_zoom_in_window", lambda *_, at=draw.zoom_corner: at)
        zoom_out = evlib._ZoomOutState(draw.zoom_out > 1, *draw.zoom_corner, draw.zoom_out)
        state = evlib._AugmentationState(
            draw.flips_left_right, draw.degrees != 0, draw.degrees, True, draw.zoom_in, zoom_out
        )
        sample = evlib.SequenceSample([plain], [torch.tensor(centred).float()], True, [False])
        expected = augmentor._apply(sample, state, sensor[::-1])
        assert_array_equal(tensor, expected.ev_repr[0], str(draw))
        x, y, w, h, classes = draw.boxes(boxes).T
        moved = np.column_stack([classes, x + w / 2, y + h / 2, w, h])
        assert_allclose(moved, expected.labels[0], atol=1e-3, err_msg=str(draw))


def test_zooms_are_drawn_as_evlibs_and_keep_a_box_in_view(evlib):
    augmentor = evlib.SequenceAugmentor(rotate_prob=0.5, rng=np.random.default_rng(0))
    states = [augmentor._randomize((360, 640)) for _ in range(1000)]
    steps, box = df.Augment().flip_left_right().rotate(2, 6, 0.5).zoom(), [[30, 280, 50, 40]]
    draws = [steps.draw((640, 360), seed=4, sample=i, boxes=box) for i in range(1000)]
    assert_alike([each.degrees for each in draws], [each.rotation_angle_deg for each in states])
    assert_alike([each.zoom_in for each in draws], [each.zoom_in_factor for each in states])
    assert_alike([each.zoom_out for each in draws], [each.zoom_out.factor for each in states])
    for draw in draws:
        unzoomed = dataclasses.replace(draw, zoom_in=1, zoom_out=1).boxes(box)
        scaled = unzoomed[:, 2:] * draw.zoom_in / draw.zoom_out
        assert_allclose(draw.boxes(box)[:, 2:], scaled, atol=3.1)  # RVT cuts two pixels short.


def test_points_flow_and_disparity_follow_the_events():
    steps = (
        df.Augment().flip_left_right().flip_up_down().shift(4).crop((56, 40)).zoom(1, in_share=1)
    )
    ends = np.array([[30, 20], [36, 23]])
    events = {"t": np.array([0, 1]), "x": ends[:, 0], "y": ends[:, 1], "p": np.array([1, 1])}
    flow = np.zeros((2, 48, 64), np.float32)
    flow[:, 20, 30] = 6, 3
    for each in steps, steps.rotate(20, 170):
        made = df.batch(df.frames, [events] * 20, sensor=(64, 48), count=1, augment=each, seed=5)
        for frames, draw in zip(made[:, :, 1], df.last_report().draws, strict=True):
            start, end = moved = draw.points(ends)
            for frame, point in zip(frames, moved, strict=True):
                assert (np.abs(np.argwhere(frame)[:, ::-1] - point) < 1.6).all()
            is_start = frames[0] > 0
            assert_allclose(draw.flow(flow), (end - start)[:, None, None] * is_start, atol=1e-4)
            if draw.degrees == 0:
                assert_allclose(draw.disparity(flow[0]), abs(end - start)[0] * is_start, atol=1e-4)
        assert made.sum() >= 30


def test_a_rectified_grid_is_cropped_and_flipped_after_its_map():
    rectify_map = np.random.default_rng(0).uniform(0, 31, (32, 32, 2))
    grid = df.Representation(df.voxel_grid, bins=3, sensor=SENSOR, rectify_map=rectify_map)
    steps = df.Augment().flip_left_right().crop((20, 24)).drop_time(0.5)
    for made, draw in zip(
        df.batch(grid, [EVENTS] * 4, augment=steps), df.last_report().draws, strict=True
    ):
        start, end = (int(share * 10_000) for share in draw.dropped_times[0])
        kept = EVENTS[(EVENTS["t"] < start) | (EVENTS["t"] >= end)]
        assert_array_equal(made, draw.image(grid(kept, start_us=0, end_us=9999)))


@pytest.mark.parametrize("threads", [1, 2])
def test_events_are_jittered_before_a_map_in_every_bin(threads):
    mirror = np.stack(np.meshgrid(np.arange(32.0)[::-1], np.arange(32.0)), axis=-1)
    plain, mirrored = (
        df.batch(
            df.Representation(df.voxel_grid, bins=5, sensor=SENSOR, rectify_map=rectify_map),
            [EVENTS],
            augment=df.Augment().drop(0.2).jitter_time(300).jitter_pixels(1.0),
            seed=3,
            backend=df.Backend("cpu", threads=threads),
        )
        for rectify_map in (None, mirror)
    )
    assert plain.any(axis=(0, 2, 3)).all()
    np.testing.assert_allclose(mirrored, plain[..., ::-1], rtol=2e-7, atol=2**-32)


def test_boxes_keep_their_fields_and_follow_a_transform():
    fields = [("t", "i8"), ("x", "i2"), ("y", "f4"), ("w", "f4"), ("h", "f4"), ("class_id", "u1")]
    boxes = np.array([(7, 11, 4, 20, 10, 2), (8, 90, 0, 5, 5, 1)], fields)
    steps = df.Transform((100, 50)).crop((1, 0), (80, 50)).halve().flip_left_right()
    assert steps.boxes(boxes).tolist() == [(7, 24, 2, 10, 5, 2)]
    assert pickle.loads(pickle.dumps(steps)).boxes(boxes).tolist() == [(7, 24, 2, 10, 5, 2)]
    assert df.Draw((100, 50), shift=(10, -6)).boxes(boxes).tolist() == [(7, 21, 0, 20, 8, 2)]
    assert df.Draw((100, 50)).boxes([]).shape == (0, 4)


def test_a_seed_decides_all_and_by_default_comes_from_numpy():
    steps = df.Augment().drop(0.1).jitter_time(100).jitter_pixels(1.0).event_drop().zoom()
    made = ours(steps, 5)
    draws = df.last_report().draws
    assert len({each.tobytes() for each in made}) == 5
    for backend in "reference", df.Backend("cpu", threads=1), df.Backend("cpu", threads=3):
        assert_array_equal(ours(pickle.loads(pickle.dumps(steps)), 5, backend=backend), made)
    assert_array_equal(ours(pickle.loads(pickle.dumps(draws)), 5), made)
    assert_array_equal(ours(draws[2], 2), made[[2, 2]])

    def unseeded():
        return df.batch(df.frames, [EVENTS], sensor=SENSOR, bins=2, augment=steps)

    first, second = unseeded(), unseeded()
    np.random.seed(0)
    assert_array_equal(unseeded(), first)
    assert not np.array_equal(first, second)


@pytest.mark.parametrize(
    ("words", "call"),
    [
        ("drop: probability is 1.5", lambda: df.Augment().drop(1.5)),
        ("probability is nan", lambda: df.Augment().flip_up_down(float("nan"))),
        ("probability is 'half'", lambda: df.Augment().drop("half")),
        ("factor runs from 2 down to 1", lambda: df.Augment().skew_time(2, 1)),
        ("deviation_us is -1", lambda: df.Augment().jitter_time(-1)),
        ("zoom_in is 0.5", lambda: df.Augment().zoom(zoom_in=(0.5, 1))),
        ("width is 0", lambda: df.Augment().crop((0, 5))),
        ("has this step already", lambda: df.Augment().drop(0.1).drop(0.2)),
        ("size is 40x8, which does not fit", lambda: ours(df.Augment().crop((40, 8)), 1)),
        ("2 draws; expected one for each of the 3", lambda: ours([df.Draw(SENSOR)] * 2, 3)),
        ("wrong type", lambda: ours(df.Draw(SENSOR, shift=3), 1)),
        ("seed is -1", lambda: df.Augment().draw(SENSOR, seed=-1)),
        ("box 1 is", lambda: df.Draw(SENSOR).boxes([[0, 0, 1, 1], [0, 0, -1, 1]])),
        (r"shape \(3, 4\)", lambda: df.Draw(SENSOR).image(np.zeros((3, 4)))),
        ("the flow has the shape", lambda: df.Draw(SENSOR).flow(np.zeros((3, 32, 32)))),
        ("cannot follow a rotation", lambda: df.Draw(SENSOR, degrees=3).disparity(np.ones(SENSOR))),
    ],
)
def test_refuses_by_name(words, call):
    with pytest.raises(df.Error, match=words):
        call()
