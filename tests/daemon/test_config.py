import re

import pytest

from kheperad.api.errors import KheperaError
from kheperad.daemon.config import Config, load_config
from tests.rig import ROOT


def load(tmp_path, text, **flags):
    (tmp_path / "k.toml").write_bytes(text.encode())
    return load_config(tmp_path / "k.toml", flags)


def test_flags_beat_the_file_however_it_was_saved(tmp_path):
    config = load(tmp_path, '\ufeffport = "a"\r\n\r\n  baud=9600 \rmodel = "Khepera"', port="b", baud=None)
    assert (config.port, config.baud) == ("b", 9600)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("buad = 9600", "unknown key 'buad'. Did you mean 'baud'?"),
        ("[camera]\npixel = 3", "Did you mean 'camera.pixels'?"),
        ("baud = 'fast'", "at `baud`"),
        ("period_s = 0,1", "line 1, column 13"),
        ("max_speed_mm_s = inf", "finite"),
        ("max_speed_mm_s = 0.5", "below 8 mm/s"),
        ("model = 'kepera'", "Did you mean 'khepera'?"),
        ("a = " + "[" * 5000, "nested too deeply"),
    ],
)
def test_a_mistake_names_the_file_and_the_cause(tmp_path, text, message):
    with pytest.raises(KheperaError, match=r"k\.toml: .*" + re.escape(message)):
        load(tmp_path, text)


def test_the_shipped_config_explains_every_key_with_valid_values(tmp_path):
    lines = [line[1:] for line in (ROOT / "conf/kheperad.toml").read_text().splitlines() if re.match(r"#[\w\[]", line)]
    assert {line.split()[0] for line in lines} >= set(Config.__struct_fields__)
    assert load(tmp_path, "\n".join(line for line in lines if not line.startswith("camera"))).camera.pixels == 102
