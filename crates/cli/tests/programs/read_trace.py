"""read_trace.py TRACE: reads a trace with Perfetto's own definitions, and prints its slices and counters as JSON."""

import json
import sys
from collections import defaultdict
from pathlib import Path

from google.protobuf.unknown_fields import UnknownFieldSet
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

trace = Trace.FromString(Path(sys.argv[1]).read_bytes())
tracks, stacks, latest, slices, counters = {}, defaultdict(list), {}, [], defaultdict(list)
for packet in trace.packet:
    track, event = packet.track_descriptor, packet.track_event
    assert not any(
        UnknownFieldSet(part) for part in [packet, track, track.thread, track.counter, event, *event.debug_annotations]
    )
    if packet.HasField("track_descriptor"):
        assert track.uuid not in tracks and track.parent_uuid in {0, *tracks}
        tracks[track.uuid] = track.thread.thread_name or track.process.process_name or track.name
    elif event.type == TrackEvent.TYPE_COUNTER:
        counters[tracks[event.track_uuid]].append(event.double_counter_value)
    else:
        assert packet.timestamp >= latest.get(event.track_uuid, 0)
        latest[event.track_uuid] = packet.timestamp
        if event.type == TrackEvent.TYPE_SLICE_BEGIN:
            stacks[event.track_uuid].append((event.name, packet.timestamp))
        else:
            name, start = (
                stacks[event.track_uuid].pop() if event.type == TrackEvent.TYPE_SLICE_END else (event.name, packet.timestamp)
            )
            slices.append({"track": tracks[event.track_uuid], "name": name, "nanos": packet.timestamp - start})
assert not any(stacks.values())
print(json.dumps({"slices": slices, "counters": counters}))
