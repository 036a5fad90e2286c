"""Reads traces with Chakra's own code, and plays all ranks by ASTRA-sim's rules."""

import json
from itertools import pairwise
from pathlib import Path

from chakra.schema.protobuf import et_def_pb2 as et
from chakra.src.third_party.utils.protolib import decodeMessage

TYPES = {
    "is_cpu_op": "bool_val",
    "num_ops": "int64_val",
    "tensor_size": "uint64_val",
    "comm_type": "int64_val",
    "comm_size": "int64_val",
    "pg_name": "string_val",
    "comm_src": "int32_val",
    "comm_dst": "int32_val",
    "comm_tag": "int32_val",
}


class Node:
    def __init__(self, message):
        self.id, self.name, self.type = message.id, message.name, message.type
        self.after, self.micros = list(message.data_deps), message.duration_micros
        for attribute in message.attr:
            assert attribute.WhichOneof("value") == TYPES[attribute.name]
            setattr(self, attribute.name, getattr(attribute, TYPES[attribute.name]))
        assert self.is_cpu_op is False


def read_trace(path):
    nodes = []
    with open(path, "rb") as file:
        metadata = et.GlobalMetadata()
        assert decodeMessage(file, metadata)
        assert metadata.version == "0.0.4"
        while decodeMessage(file, message := et.Node()):
            nodes.append(Node(message))
    assert [node.id for node in nodes] == list(range(len(nodes)))
    return nodes


class Traces:
    def __init__(self, prefix):
        prefix = Path(prefix)
        count = len(list(prefix.parent.glob(f"{prefix.name}.*.et")))
        self.ranks = [read_trace(f"{prefix}.{rank}.et") for rank in range(count)]
        self.groups = json.loads(Path(f"{prefix}.comm_groups.json").read_text())

    def collectives(self, rank, kind):
        nodes = self.ranks[rank]
        return [node for node in nodes if node.type == et.COMM_COLL_NODE and node.comm_type == kind]

    def groups_of(self, rank, kind):
        return {tuple(self.groups[node.pg_name]) for node in self.collectives(rank, kind)}

    def compute_micros(self, rank):
        return sum(node.micros for node in self.ranks[rank] if node.type == et.COMP_NODE)

    def play(self):
        """Microseconds to the end, on a network that takes no time. Fails if a rank is stuck."""
        ends = [[] for _ in self.ranks]
        sent = {}
        for nodes in self.ranks:
            self.check_chains(nodes)

        def next_of(rank):
            node = self.ranks[rank][len(ends[rank])]
            return node, max((ends[rank][earlier] for earlier in node.after), default=0)

        def advance(rank):
            node, start = next_of(rank)
            if node.type == et.COMM_COLL_NODE:
                group = self.groups[node.pg_name]
                assert rank in group
                waiting = [next_of(peer) for peer in group]
                if any(getattr(other, "pg_name", None) != node.pg_name for other, _ in waiting):
                    return False
                assert len({(other.comm_type, other.comm_size) for other, _ in waiting}) == 1
                for peer in group:
                    ends[peer].append(max(time for _, time in waiting))
                return True
            if node.type != et.COMP_NODE:
                key = node.comm_src, node.comm_dst, node.comm_tag, node.comm_size
                assert rank == key[node.type == et.COMM_RECV_NODE]
                if node.type == et.COMM_SEND_NODE:
                    sent[key] = start
                elif key not in sent:
                    return False
                else:
                    start = max(start, sent.pop(key))
            ends[rank].append(start + node.micros)
            return True

        while left := [r for r, nodes in enumerate(self.ranks) if len(ends[r]) < len(nodes)]:
            assert any(advance(rank) for rank in left), f"ranks {left} are stuck"
        assert not sent
        return max(map(max, ends))

    @staticmethod
    def check_chains(nodes):
        """Dependencies alone must fix the order on each of a rank's two streams."""
        for kinds in ([et.COMP_NODE], [et.COMM_COLL_NODE, et.COMM_SEND_NODE]):
            stream = [node for node in nodes if node.type in kinds]
            for earlier, later in pairwise(stream):
                assert earlier.id in later.after
