"""Just enough Protocol Buffers to write our own messages by hand."""


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(**fields):
    """From fields named f1, f2 and so on, each a number, bytes, or a list of those."""
    out = b""
    for name, value in fields.items():
        tag = int(name[1:]) << 3
        for item in [value] if isinstance(value, (int, bytes)) else value:
            out += (
                varint(tag) + varint(item)
                if isinstance(item, int)
                else varint(tag | 2) + varint(len(item)) + item
            )
    return out
