"""Compiles sources for cswbuild. Each request and each answer is an 8-byte length and that many bytes.

An empty answer stands for a source that does not compile, such as a template or Python 2 code.
"""

import marshal
import sys

MOST_MEMORY_PER_BYTE = 2000
SPARE_MEMORY = 16 << 20


def compiled(source: bytes) -> bytes:
    try:
        return marshal.dumps(compile(source, "<source>", "exec", dont_inherit=True, optimize=0))
    except (SyntaxError, ValueError, OverflowError, RecursionError, LookupError):
        return b""
    except MemoryError:
        # The parser raises this for deep nesting too, which is the source's own fault if there is memory to spare.
        try:
            bytes(len(source) * MOST_MEMORY_PER_BYTE + SPARE_MEMORY)
        except MemoryError:
            sys.exit("out of memory")
        return b""


def main() -> None:
    requests, answers = sys.stdin.buffer, sys.stdout.buffer
    while length := requests.read(8):
        code = compiled(requests.read(int.from_bytes(length, sys.byteorder)))
        answers.write(len(code).to_bytes(8, sys.byteorder) + code)
        answers.flush()


main()
