"""Writes ROS bags with rosbags, which also serialises the messages from their definitions."""

import functools

import numpy as np
from rosbags import rosbag1, rosbag2, typesys

EVENT = "uint16 x\nuint16 y\nbuiltin_interfaces/Time ts\nbool polarity"
SIZED = "std_msgs/Header header\nuint32 height\nuint32 width\n"
PACKET = SIZED + "uint64 seq\nuint64 time_base\nstring encoding\nbool is_bigendian\nuint8[] events"
DEFINITIONS = {
    "dvs_msgs/msg/Event": EVENT,
    "dvs_msgs/msg/EventArray": SIZED + "Event[] events",
    "prophesee_event_msgs/msg/Event": EVENT,
    "prophesee_event_msgs/msg/EventArray": SIZED + "Event[] events",
    "prophesee_event_msgs/msg/PropheseeEvent": "uint16 x\nuint16 y\nbool p\nint64 t",
    "prophesee_event_msgs/msg/PropheseeEventBuffer": "PropheseeEvent[] events",
    "event_camera_msgs/msg/EventPacket": PACKET,
    "event_array_msgs/msg/EventArray": PACKET,
}
SENSOR = (346, 260)
CONTAINERS = [
    *("bag", "bag-bz2", "bag-lz4"),
    *("db3", "db3-file", "db3-message"),
    *("mcap", "mcap-file", "mcap-message", "mcap-storage"),
]


@functools.cache
def typestore(is_ros1):
    store = typesys.get_typestore(
        typesys.Stores.ROS1_NOETIC if is_ros1 else typesys.Stores.ROS2_HUMBLE
    )
    for name, text in DEFINITIONS.items():
        store.register(typesys.get_types_from_msg(text, name))
    return store


class Bag:
    """Collects messages, each with the time at which it is logged, and then writes them."""

    def __init__(self, container):
        self.storage, _, self.compression = container.partition("-")
        self.store = typestore(self.storage == "bag")
        self.messages = []

    def add(self, topic, name, logged_us, **fields):
        made = self.store.types[name](**fields)
        serialize = self.store.serialize_ros1 if self.storage == "bag" else self.store.serialize_cdr
        self.messages.append((topic, name, int(logged_us) * 1000, bytes(serialize(made, name))))

    def time(self, time_us):
        seconds, rest_us = divmod(int(time_us), 10**6)
        return self.store.types["builtin_interfaces/msg/Time"](seconds, rest_us * 1000)

    def sized(self, time_us):
        # A name of an odd length moves what CDR aligns.
        header = {"stamp": self.time(time_us), "frame_id": "x" * (len(self.messages) % 9)}
        count = {"seq": 7} if self.storage == "bag" else {}
        made = self.store.types["std_msgs/msg/Header"](**count, **header)
        return {"header": made, "height": SENSOR[1], "width": SENSOR[0]}

    def add_text(self, topic, logged_us, text="a message of another kind"):
        self.add(topic, "std_msgs/msg/String", logged_us, data=text)

    def add_array(self, topic, events, package="dvs_msgs", logged_us=None):
        make = self.store.types[f"{package}/msg/Event"]
        made = [make(x, y, self.time(t), bool(p)) for t, x, y, p in events.tolist()]
        logged_us = events["t"].max(initial=0) if logged_us is None else logged_us
        name = f"{package}/msg/EventArray"
        self.add(topic, name, logged_us, **self.sized(logged_us), events=made)

    def add_buffer(self, topic, events):
        make = self.store.types["prophesee_event_msgs/msg/PropheseeEvent"]
        made = [make(x, y, bool(p), t) for t, x, y, p in events.tolist()]
        name = "prophesee_event_msgs/msg/PropheseeEventBuffer"
        self.add(topic, name, events["t"].max(initial=0), events=made)

    def add_packet(self, topic, encoding, words, logged_us, base_us=0, seq=0, name=None):
        self.add(
            topic,
            name or "event_camera_msgs/msg/EventPacket",
            logged_us,
            **self.sized(logged_us),
            seq=seq,
            time_base=int(base_us) * 1000,
            encoding=encoding,
            is_bigendian=False,
            events=np.frombuffer(words, np.uint8),
        )

    def add_mono(self, topic, events, encoding="mono", logged_us=None, **more):
        t, x, y, p = (events[name].astype(np.uint64) for name in "txyp")
        words = (t - t.min()) * 1000 | x << 32 | y << 48 | p << 63
        logged_us = t.max() if logged_us is None else logged_us
        self.add_packet(topic, encoding, words.tobytes(), logged_us, t.min(), **more)

    def write(self, path, chunk_bytes=4000):
        """Returns the bag's path, which for ROS 2 is a folder."""
        if self.storage == "bag":
            writer = rosbag1.Writer(path)
            writer.chunk_threshold = chunk_bytes
            if self.compression:
                writer.set_compression(writer.CompressionFormat[self.compression.upper()])
        else:
            plugin = rosbag2.StoragePlugin["MCAP" if self.storage == "mcap" else "SQLITE3"]
            writer = rosbag2.Writer(path, version=9, storage_plugin=plugin)
            if self.compression:
                mode = rosbag2.CompressionMode[self.compression.upper()]
                writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
        with writer:
            connections = {}
            for topic, name, logged_ns, data in self.messages:
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, name, typestore=self.store)
                writer.write(connections[topic], logged_ns, data)
                if self.storage == "mcap" and writer.storage.chunk.bio.tell() > chunk_bytes:
                    writer.storage.close_chunk()
        return path
