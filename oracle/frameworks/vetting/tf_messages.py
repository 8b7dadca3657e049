"""The few fields of TensorFlow's protocol buffers that are vetted.

TensorFlow's own classes cannot be imported without all of it, which takes seconds.
"""

import functools
from typing import Any

# message -> field -> its number, and its type. A type in a list is repeated.
# A map is a repeated entry with a key and a value.
MESSAGES: dict[str, dict[str, tuple[int, str | list[str]]]] = {
    "SavedModel": {"meta_graphs": (2, ["MetaGraph"])},
    "MetaGraph": {
        "graph": (2, "Graph"),
        "saver": (3, "Saver"),
        "collections": (4, ["CollectionEntry"]),
        "signatures": (5, ["SignatureEntry"]),
        "objects": (7, ["bytes"]),
    },
    "Saver": {"filename": (1, "string"), "restore_op": (3, "string")},
    "CollectionEntry": {"value": (2, "Collection")},
    "Collection": {"nodes": (1, "NodeList")},
    "NodeList": {"names": (1, ["string"])},
    "SignatureEntry": {"value": (2, "Signature")},
    "Signature": {"outputs": (2, ["TensorEntry"])},
    "TensorEntry": {"value": (2, "Tensor")},
    "Tensor": {"name": (1, "string"), "sparse": (4, ["bytes"]), "composite": (5, ["bytes"])},
    "Graph": {"nodes": (1, ["Node"]), "library": (2, "Library")},
    "Library": {"functions": (1, ["Function"])},
    "Function": {"signature": (1, "Named"), "nodes": (3, ["Node"])},
    "Named": {"name": (1, "string")},
    "Node": {
        "name": (1, "string"),
        "op": (2, "string"),
        "inputs": (3, ["string"]),
        "attributes": (5, ["AttributeEntry"]),
    },
    "AttributeEntry": {"key": (1, "string"), "value": (2, ["bytes"])},
}


def parse(message: str, data: bytes) -> Any:
    from google.protobuf import message_factory

    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(message)).FromString(data)


@functools.cache
def _pool() -> Any:
    from google.protobuf import descriptor_pb2, descriptor_pool

    file = descriptor_pb2.FileDescriptorProto(name="vetted.proto", syntax="proto3")
    for message, fields in MESSAGES.items():
        described = file.message_type.add(name=message)
        for name, (number, kind) in fields.items():
            field = described.field.add(name=name, number=number, label="LABEL_OPTIONAL")
            if isinstance(kind, list):
                field.label, kind = field.LABEL_REPEATED, kind[0]
            if kind in MESSAGES:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = field.TYPE_STRING if kind == "string" else field.TYPE_BYTES
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool
