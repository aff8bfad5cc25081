"""Puts events into each format, through a peer or plain NumPy, and never through densefold."""

import struct
from pathlib import Path
from typing import Any

import numpy as np
from event_sources import to_records

Columns = dict[str, Any]
Sensor = tuple[int, int]

PACKET_EVENTS = 10_000
"""The default of iniVation's recorder."""
UNIX_US = 1_600_000_000_000_000
ECF_FILTER = 36559
ECF_CHUNK_EVENTS = 16384


def in_packets(records: Any) -> list[Any]:
    return np.split(records, range(PACKET_EVENTS, len(records), PACKET_EVENTS))


def with_evutils(path: Path, events: Columns, sensor: Sensor, **options: Any) -> None:
    from evutils.io import EventWriter
    from evutils.types import EventArray

    with EventWriter(path, width=sensor[0], height=sensor[1], **options) as writer:
        writer.write(EventArray(**events))


def with_faery(path: Path, events: Columns, sensor: Sensor, **options: Any) -> None:
    import faery.file_encoder

    packets = in_packets(to_records(events, faery.EVENTS_DTYPE))
    faery.file_encoder.events_to_file(packets, path, sensor, zero_t0=False, **options)


def aedat2(path: Path, events: Columns, sensor: Sensor) -> None:
    t, x, y, p = (column.astype(np.int64) for column in events.values())
    address = (sensor[1] - 1 - y) << 22 | (sensor[0] - 1 - x) << 12 | p << 11
    header = b"#!AER-DAT2.0\r\n# AEChip: eu.seebetter.ini.chips.davis.Davis346B\r\n"
    path.write_bytes(header + np.column_stack([address, t]).astype(">u4").tobytes())


def aedat3(path: Path, events: Columns, _: Sensor) -> None:
    t, x, y, p = (column.astype(np.int64) for column in events.values())
    records = np.column_stack([x << 17 | y << 2 | p << 1 | 1, t]).astype("<u4")
    with path.open("wb") as file:
        file.write(b"#!AER-DAT3.1\r\n#Format: RAW\r\n#Source 1: DAVIS346B\r\n#!END-HEADER\r\n")
        for packet in in_packets(records):
            file.write(struct.pack("<2h6i", 1, 1, 8, 4, 0, *[len(packet)] * 3) + packet.tobytes())


def aedat4(path: Path, events: Columns, sensor: Sensor, compression: Any) -> None:
    with_faery(path, events | {"t": events["t"] + UNIX_US}, sensor, compression=compression)


def nmnist(path: Path, events: Columns, _: Sensor) -> None:
    t, x, y, p = events.values()
    np.column_stack([x, y, p << 7 | t >> 16, t >> 8, t]).astype(np.uint8).tofile(path)


def npy(path: Path, events: Columns, _: Sensor) -> None:
    np.save(path, to_records(events, [(name, column.dtype) for name, column in events.items()]))


def npz(path: Path, events: Columns, _: Sensor, save: Any) -> None:
    save(path, **events)


def csv(path: Path, events: Columns, _: Sensor) -> None:
    import polars

    polars.DataFrame(events).write_csv(path)


def uzh_text(path: Path, events: Columns, _: Sensor) -> None:
    import polars

    table = polars.DataFrame(events | {"t": events["t"] / 1e6})
    table.write_csv(path, include_header=False, separator=" ", float_precision=9)


def hdf5_columns(path: Path, events: Columns, _: Sensor, time_type: str, codec: str) -> None:
    import h5py
    import hdf5plugin

    blosc = hdf5plugin.Blosc("zstd", clevel=1, shuffle=hdf5plugin.Blosc.SHUFFLE)
    with h5py.File(path, "w") as file:
        for name, column in (events | {"t": events["t"].astype(time_type)}).items():
            file.create_dataset(
                f"events/{name}",
                data=column,
                chunks=(min(len(column), 2**16),),
                compression=blosc if codec == "blosc" else codec,
            )


def mvsec(path: Path, events: Columns, _: Sensor) -> None:
    import h5py

    t, x, y, p = events.values()
    with h5py.File(path, "w") as file:
        file["davis/left/events"] = np.column_stack([x, y, (t + UNIX_US) / 1e6, 2.0 * p - 1])


def ecf_chunk(events: Columns) -> bytes:
    """In the mode that packs y, x and p into 24 bits."""
    t, x, y, p = (column.astype(np.int64) for column in events.values())
    chunk = bytearray(struct.pack("<Iq", len(t) << 2 | 2, t[0]))
    times, counts = np.unique(t, return_counts=True)
    for step, count in zip(np.diff(times, prepend=t[0]).tolist(), counts.tolist(), strict=True):
        if step >= 15:
            chunk += bytes(0xF0 | step >> bit & 15 for bit in range(0, step.bit_length(), 4))
        chunk.append((step if step < 15 else 0) << 4 | min(count, 15))
        if count >= 15:
            chunk += struct.pack("<H", count)
    a, b, c, d = np.pad(y << 12 | x << 1 | p, (0, -len(t) % 4)).reshape(-1, 4).T
    words = np.column_stack([a << 8 | b & 0xFF, b >> 8 << 16 | c & 0xFFFF, c >> 16 << 24 | d])
    return bytes(chunk) + words.astype("<u4").tobytes()


def ecf(path: Path, events: Columns, sensor: Sensor) -> None:
    import h5py

    record = np.dtype([("x", "u2"), ("y", "u2"), ("p", "i2"), ("t", "i8")], align=True)
    with h5py.File(path, "w") as file:
        file.attrs["geometry"] = f"{sensor[0]}x{sensor[1]}"
        dataset = file.create_dataset(
            "CD/events",
            events["t"].shape,
            record,
            maxshape=(None,),
            chunks=(ECF_CHUNK_EVENTS,),
            compression=ECF_FILTER,
            allow_unknown_filter=True,
        )
        for first in range(0, len(dataset), ECF_CHUNK_EVENTS):
            part = {name: each[first : first + ECF_CHUNK_EVENTS] for name, each in events.items()}
            dataset.id.write_direct_chunk((first,), ecf_chunk(part))
