"""Absurd numbers and misspelt names, in the files and flags that users type."""

import pytest

from kheperad.api.errors import KheperaError
from kheperad.api.settings import assignments, choices
from kheperad.evolve import load_experiment

DIGITS = "7" * 5000


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[arena]\nposts = [{centre_mm = [99, 99], radius_mm = 1e-20}]", r">= 0.01 at `arena.posts\[0\].radius_mm`"),
        ("[arena]\nboxes = [{centre_mm = [99, 99], size_mm = [9, 1e-20]}]", r"arena.boxes\[0\].size_mm\[1\]"),
        ("[arena]\nposts = [{centre_mm = [999, 99], radius_mm = 9}]", r"posts\[0\]: \(999, 99\) is outside"),
        ("[arena]\nlamp = {centre_mm = [1e300, 0]}", "arena.lamp.centre_mm"),
        ("[search]\nelite = DIGITS", "line 2: a number has far too many digits"),
        ("[search]\nelite = 0xDIGITS", "`search.elite` has far too many digits"),
        ("[controller]\ndelay = [77777777777777777777777]", r"`controller.delay\[0\]` has far too many digits"),
        ("[search]\nelite =\u00a01", "line 2, column 8.*no-break space"),
        pytest.param("a." * 2000 + "a = 1", "nested too deeply", id="deep"),
    ],
)
def test_a_file_is_refused_with_its_name_the_place_and_the_cause(tmp_path, text, complaint):
    (file := tmp_path / "mine.toml").write_text(text.replace("DIGITS", DIGITS))
    with pytest.raises(KheperaError, match=f"mine.toml.*{complaint}"):
        load_experiment("proximity-explicit", file)


@pytest.mark.parametrize("read", [assignments, choices])
@pytest.mark.parametrize(
    "word", [f"a.b={DIGITS}", f"a.b=[0x{DIGITS}]", "a.b" + ".c" * 5000 + "=1"], ids=lambda w: w[:8]
)
def test_an_assignment_is_refused_with_its_key(read, word):
    with pytest.raises(KheperaError, match=r"`a\.b.*(too many digits|too deeply)"):
        read([word])


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("khepera-sim --set arnea.width_mm=800", "unknown table 'arnea'. Did you mean 'arena'?"),
        ("khepera-sim --set arena.widht_mm=800", "Did you mean 'arena.width_mm'?"),
        ("khepera-sim --set physics.delay_s=0.01", "for the batch simulator"),
        ("khepera-sim --arena mine.toml", "mine.toml: unknown table 'phisics'. Did you mean 'physics'?"),
        ("khepera-sim --arena whte", "Did you mean 'white'?"),
        ("khepera-sim --camera {", "--camera: "),
        ("khepera-sim --camera none --pixel-base 1", "is for the K213"),
        ("khepera-sim --pose 99,99,inf", "--pose: expected X,Y,DEG"),
        ("kheperad --metrics off --port sim://lockstep", "flags follow a question mark"),
        ("kheperactl led DIGITS on", "index: 77777777777777777777... is far too large"),
        ("kheperactl watch --ticks 77777777777777777777777", "--ticks: 77777777777777777777777 is far too large"),
        ("kheperactl record r.mcap --seconds 1e308", "--seconds: 1e308 is far too large"),
        ("kheperactl record r.mcap --seconds 1,5", "--seconds: expected a number, with a point"),
        ("kheperad --port absent --metrics :DIGITS", "a port up to 65535"),
    ],
)
def test_a_flag_is_refused_in_a_few_words(rig, words, complaint):
    (rig.folder / "mine.toml").write_text("[phisics]\nlag_s = 0\n")
    words = words.replace("DIGITS", DIGITS).split() + ["--lockstep"] * words.startswith("khepera-sim")
    told = rig.run(*words, ok=False, timeout=60).stderr
    assert complaint in told and len(told) < 1000
