"""Each parser that we wrote, as a function of bytes that may raise nothing but `KheperaError`.

`python -m tests.fuzz.targets NAME SECONDS` fuzzes one with atheris, within 1 GB and 5 s for each input.
"""

import contextlib
import sys
import tempfile
import zlib
from pathlib import Path

if __name__ == "__main__":
    import atheris

    instrumented = atheris.instrument_imports(include=["kheperad", "kheperad_kv", "kheperad_snn"])
else:
    instrumented = contextlib.nullcontext()

with instrumented:
    from kheperad.api import OPTICS, Inputs, Source, genome_file
    from kheperad.api.driver.framing import LineSplitter
    from kheperad.api.errors import KheperaError
    from kheperad.robots.kteam.cameras import CAMERAS
    from kheperad.robots.kteam.command import is_banner, is_refusal
    from kheperad.robots.kteam.models import KHEPERA, MODELS
    from kheperad.rpc import envelopes
    from kheperad_kv import KvPlugin, check, parse
    from kheperad_snn import bare

ROOT = Path(__file__).parent.parent.parent
COMMANDS = [read for model in MODELS.values() for read in model.reads.values()] + [c.image for c in CAMERAS.values()]


def replies(data):
    binary = CAMERAS["epuck"].image.prefix, 63
    lines, pieces = LineSplitter(*binary).feed(data), LineSplitter(*binary)
    assert lines == pieces.feed(data[: len(data) // 3]) + pieces.feed(data[len(data) // 3 :])
    for line in lines:
        assert not (is_banner(line) and KHEPERA.stop.parse(line)) and not (is_refusal(line) and line == b"d")
        for command in COMMANDS:
            if (values := command.parse(line)) is not None:
                assert len(values) == command.count
                assert command.binary or all(command.low <= value <= command.high for value in values)


def genomes(data):
    """Also with a right checksum, or the fuzzer would never get past it."""
    sealed = genome_file.HEADER.pack(genome_file.MAGIC, genome_file.VERSION, len(data)) + data
    for file in (data, sealed + genome_file.CHECKSUM.pack(zlib.crc32(sealed))):
        with contextlib.suppress(KheperaError):
            if genome_file.recognises(file):
                found = genome_file.read(Source("f", file))
                assert genome_file.read(Source("f", bytes(found))).bits == found.bits
            elif bare.recognises(file):
                assert bare.read(Source("f", file)).bits


def nets(data):
    with contextlib.suppress(KheperaError):
        parse.recognises(data)
        net = parse.read(source := Source("f", data))
        check.slips(net)
        KvPlugin().draw(source)
        controller = KvPlugin().build(source, KHEPERA.robot(OPTICS["k213"]), 0)
        reading = Inputs(controller.needs, KHEPERA.robot(OPTICS["k213"])).blank()
        assert all(speed == speed for _ in range(3) for speed in controller.step(reading))


def messages(data):
    async def handle(request, work):
        return request

    try:
        envelopes.answer(data, handle).send(None)
    except StopIteration as done:
        assert b'"code":-32603' not in done.value, "an internal error"


def examples(name):
    return {
        "replies": [b"n,0,12,340,1023,88,4,0,7\r\ne,5,-5\r\nd\r\n", b"\0<\1" + bytes(60) + b"z,Protocol error\r\n"],
        "genomes": [b"01" * 28, *(file.read_bytes()[14:-4] for file in ROOT.glob("examples/*.bin"))],
        "nets": [file.read_bytes() for file in ROOT.glob("examples/kv/*.net")],
        "messages": [
            b'{"jsonrpc":"2.0","id":1,"method":"evaluate","params":{"source":{"name":"a","data":"AA==","options":{}}}}',
            b'{"jsonrpc":"2.0","id":"a","method":"step","params":{"holder":"h","wheels_mm_s":[1,2.5],"needs":{}}}',
        ],
    }[name]


TARGETS = {target.__name__: target for target in (replies, genomes, nets, messages)}

if __name__ == "__main__":
    name, seconds = sys.argv[1:]
    corpus = Path(tempfile.mkdtemp(prefix="kheperad-corpus-"))
    for index, example in enumerate(examples(name)):
        (corpus / str(index)).write_bytes(example)
    limits = [f"-max_total_time={seconds}", "-rss_limit_mb=1024", "-timeout=5", f"-artifact_prefix={corpus}/"]
    atheris.Setup([sys.argv[0], str(corpus), *limits], TARGETS[name])
    atheris.Fuzz()
