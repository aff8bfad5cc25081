"""`densefold video`. Pillow decodes the frames, and NumPy says what they should show."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from support import command, files_in, peer, program, random_events

Image = peer("PIL.Image")

WIDTH, HEIGHT = 251, 21
ORANGE, BLUE, GREEN, PINK = (255, 150, 40), (40, 140, 255), (60, 230, 90), (255, 70, 200)
EVENTS = random_events(60_000, (WIDTH, HEIGHT), span_us=400_000)
EVENTS["t"][0] = 0
PLAIN = ("--sensor", f"{WIDTH}x{HEIGHT}", "--zoom", 1)
BOX = [("t", "i8"), *((name, "f4") for name in "xywh"), ("class_id", "u1")]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("in.npy", EVENTS)


def video(*flags, name="in.npy", **options):
    """The frames, and each one's milliseconds."""
    done = command("video", name, "-o", "out.gif", *flags, **options)
    assert done.returncode == 0, done.stderr
    frames, durations = [], []
    with Image.open("out.gif") as gif:
        assert gif.info["loop"] == 0
        for number in range(gif.n_frames):
            gif.seek(number)
            frames.append(np.asarray(gif.convert("RGB"), int))
            durations.append(gif.info["duration"])
    return np.array(frames), durations


def counts(events, starts, length):
    """(frames, height, width, 2), OFF before ON."""
    made = np.zeros((len(starts), HEIGHT, WIDTH, 2))
    for frame, start in zip(made, starts, strict=True):
        own = events[(events["t"] >= start) & (events["t"] < start + length)]
        np.add.at(frame, (own["y"], own["x"], own["p"]), 1)
    return made


def assert_shows(frames, values, full_scale):
    """The palette has 12 levels of each polarity in a mixture, and 36 of one alone."""
    expected = np.minimum(np.minimum(values / full_scale, 1) @ np.array([BLUE, ORANGE]), 255)
    error = np.abs(frames[:, :HEIGHT] - expected).max(axis=-1)
    assert error.max() <= 22 and error[values.min(axis=-1) == 0].max() <= 8


def test_all_frames_have_one_brightness():
    events = np.concatenate([EVENTS, *[EVENTS[EVENTS["t"] < 40_000]] * 5])
    np.save("in.npy", events[np.argsort(events["t"], kind="stable")])
    frames, durations = video(*PLAIN, "--speed", 1)
    values = counts(events, range(0, 400_000, 40_000), 40_000)
    peaks = values.max(axis=-1)
    assert_shows(frames, values, np.quantile(peaks[peaks > 0], 0.95, method="lower"))
    assert durations == [40] * 10
    assert len({frame[HEIGHT:].tobytes() for frame in frames}) == 10, "each has its own time"


def test_speed_window_and_part():
    flags = "--speed 0.3 --fps 30 --window 30ms --start 100ms --end 200ms --full-scale 3"
    frames, durations = video(*PLAIN, *flags.split())
    assert_shows(frames, counts(EVENTS, range(100_000, 170_001, 10_000), 30_000), 3)
    assert np.abs(np.cumsum(durations) - np.arange(1, 9) * 1000 / 30).max() <= 5


def test_a_short_recording_is_slowed_down_and_a_small_one_enlarged():
    with Path("in.npy").open("rb") as file:
        feeder = subprocess.Popen(["cat"], stdin=file, stdout=subprocess.PIPE)
    with feeder:
        frames, _ = video("--full-scale", 1, name="-", stdin=feeder.stdout)
    # A fifth of real time would take just under 2 s. At a tenth, frames are 4 ms apart.
    expected = counts(EVENTS, range(0, 380_001, 4_000), 20_000)
    assert_shows(frames[:, ::2, ::2], expected, 1)
    assert (frames[:, 1 : 2 * HEIGHT : 2, 1::2] == frames[:, : 2 * HEIGHT : 2, ::2]).all()


def test_a_surface_remembers_and_its_faded_pixels_do_not_set_the_scale():
    # Every pixel fires at the start, and then only one in a hundred.
    start = np.zeros(WIDTH * HEIGHT, EVENTS.dtype)
    start["y"], start["x"] = np.divmod(np.arange(len(start)), WIDTH)
    later = np.tile(start[::100], 99)
    later["t"] = np.repeat(np.arange(1, 100) * 40_000 + 30_000, len(start[::100]))
    np.save("in.npy", np.concatenate([start, later]))
    frames, _ = video(*PLAIN, "--representation", "surface", "--tau", "10ms")
    values = np.zeros((100, HEIGHT * WIDTH, 2))
    values[:, :, 0] = np.exp(-4.0 * np.arange(1, 101))[:, None]
    values[1:, ::100, 0] = np.exp(-1)
    assert_shows(frames, values.reshape(100, HEIGHT, WIDTH, 2), np.exp(-1))


def test_bins_are_summed():
    flags = "--representation histogram --bins 3 --speed 2 --full-scale 4"
    frames, _ = video(*PLAIN, *flags.split())
    assert_shows(frames, counts(EVENTS, range(0, 400_000, 80_000), 80_000), 4)


@pytest.mark.parametrize("tensor", ["voxel --bins 2", "density", "tore --depth 2", "bina-rep"])
def test_each_tensor_lights_the_pixels_of_its_events(tensor):
    np.save("in.npy", EVENTS[(EVENTS["x"] == 7) & (EVENTS["p"] == 1)])
    frames, _ = video(*PLAIN, "--speed", 2, "--representation", *tensor.split())
    red, _, blue = frames[:, :HEIGHT].max(axis=(0, 1)).T
    assert np.flatnonzero(red).tolist() == [7] and red[7] == 255 > blue[7]


def test_boxes_follow_the_clock_and_the_picture():
    boxes = [(200_000, 100, 2, 40, 16, 1), (80_000, 10, 2, 60, 16, 0), (200_000, 240, 5, 99, 99, 0)]
    np.save("boxes.npy", np.array(boxes, BOX))
    frames, _ = video(*PLAIN, "--speed", 1, "--labels", "boxes.npy", "--flip-left-right")

    def outline(frame, colour):
        rows, columns = np.nonzero((frame[:HEIGHT] == colour).all(axis=-1))
        return (columns.min(), rows.min(), columns.max(), rows.max()) if len(rows) else None

    first, cut, pink = (181, 2, 240, 17), (0, 5, 10, 20), (111, 2, 150, 17)
    assert [outline(each, GREEN) for each in frames[:7]] == [
        None,
        first,
        first,
        None,
        cut,
        cut,
        None,
    ]
    assert [outline(each, PINK) for each in frames[3:7]] == [None, pink, pink, None]

    np.save("boxes.npy", np.array([(9_000_000, 1, 1, 5, 5, 0)], BOX))
    done = command("video", "in.npy", "-o", "a.gif", *PLAIN, "--speed", 5, "--labels", "boxes.npy")
    assert "no frame has a box" in done.stderr


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        ("-o a.avi", 2, "the name of a .gif or .mp4 file"),
        ("-o a.gif --speed 0", 2, "above 0"),
        ("-o a.gif --speed 1e-9", 2, "under 1 us apart"),
        ("-o a.gif --fps 60", 2, "a GIF plays at most 50"),
        ("-o a.gif --tau 1ms", 2, "--tau does not apply"),
        ("-o a.gif --labels in.npy --reverse-time", 2, "labels would not follow"),
        ("-o a.gif --labels in.npy", 1, "has no field w"),
        ("-o a.gif --zoom 100", 1, "past the limit of 16384"),
        ("-o a.gif --max-windows 5", 1, "--max-windows"),
        ("-o a.mp4", 1, "MP4 needs ffmpeg"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_nothing(flags, status, cause):
    done = command("video", "in.npy", *flags.split(), env=os.environ | {"PATH": str(Path.cwd())})
    assert (done.returncode, cause in done.stderr) == (status, True), done.stderr
    assert files_in() == ["in.npy"]


def stand_in_for_ffmpeg(code):
    """The environment in which `ffmpeg` is this Python code."""
    script = Path("bin/ffmpeg")
    script.parent.mkdir()
    script.write_text(f"#!{sys.executable} -S\nimport sys\n{code}\n")
    script.chmod(0o755)
    return os.environ | {"PATH": str(script.parent.absolute())}


def test_ffmpeg_gets_the_frames_and_never_the_name():
    env = stand_in_for_ffmpeg(
        "with open(sys.argv[-1].removeprefix('file:'), 'wb') as out:\n"
        "    out.write(' '.join(sys.argv[1:]).encode() + b'\\n' + sys.stdin.buffer.read())"
    )
    name = "-i a:$(b).mp4"
    flags = (*PLAIN, "--speed", 2, "--fps", 50, "--full-scale", 2)
    assert command("video", "in.npy", f"--output={name}", *flags, env=env).returncode == 0
    arguments, _, stream = Path(name).read_bytes().partition(b"\n")
    assert b"-framerate 50" in arguments and b"$(b)" not in arguments
    header = stream[: stream.index(b"\n255\n") + 5]
    assert header.startswith(b"P6\n251 ")
    frames = np.frombuffer(stream, np.uint8).reshape(10, -1)[:, len(header) :]
    values = counts(EVENTS, range(0, 400_000, 40_000), 40_000)
    assert_shows(frames.reshape(10, -1, WIDTH, 3), values, 2)


@pytest.mark.parametrize("reading", ["", "sys.stdin.buffer.read(); "])
def test_a_failure_of_ffmpeg_is_passed_on_as_text(reading):
    env = stand_in_for_ffmpeg(reading + "print('half'); sys.exit('no \\x1b[31mencoder')")
    Path("a.mp4").write_text("older")
    done = command("video", "in.npy", "-o", "a.mp4", *PLAIN, env=env)
    assert done.returncode == 1 and r"status 1: no \x1b[31mencoder" in done.stderr
    assert Path("a.mp4").read_text() == "older"
    assert files_in() == ["a.mp4", "bin/ffmpeg", "in.npy"]


def test_ctrl_c_leaves_nothing():
    env = stand_in_for_ffmpeg(
        "sys.stdin.buffer.read(1); print('half', flush=True); open('bin/began', 'w').close()\n"
        "while sys.stdin.buffer.read(1 << 16): pass"
    )
    words = [program(), "video", "in.npy", "-o", "a.mp4", "--speed=1e-4", "--full-scale=1"]
    with subprocess.Popen(
        words, env=env, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as running:
        while not Path("bin/began").exists() and running.poll() is None:
            time.sleep(0.01)
        running.send_signal(signal.SIGINT)
    assert running.returncode == -signal.SIGINT
    assert files_in() == ["bin/began", "bin/ffmpeg", "in.npy"]


@pytest.mark.skipif(shutil.which("ffmpeg") is None, reason="ffmpeg is not installed")
def test_a_real_ffmpeg_plays_it_back():
    frames, _ = video(*PLAIN, "--speed", 1)
    assert command("video", "in.npy", "-o", "a:b.mp4", *PLAIN, "--speed", 1).returncode == 0
    decode = "ffmpeg -loglevel error -i file:a:b.mp4 -f rawvideo -pix_fmt gray -"
    count, height, width, _ = frames.shape
    played = np.frombuffer(subprocess.check_output(decode.split()), np.uint8)
    played = played.reshape(count, height + height % 2, width + width % 2)[:, :HEIGHT, :WIDTH]
    luma = frames[:, :HEIGHT] @ [0.299, 0.587, 0.114]
    assert np.corrcoef(played.ravel(), luma.ravel())[0, 1] > 0.9
