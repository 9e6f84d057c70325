"""A fitness is of the function that the user named, or it is refused."""

import json
import sys
import types

import numpy as np
import pytest
from numba.extending import register_jitable

from kheperad.api.errors import KheperaError
from kheperad.evolve import Judge, evolve, load_experiment, report, resume
from kheperad.evolve.runs.progress import duration

SMALL = {"search": {"population": 8, "generations": 2}, "trial": {"seconds": 5}}
W, TABLE, settings = 0.0, np.zeros(2), types.ModuleType("settings")
settings.bonus = 0.0


def small():
    return load_experiment("proximity-explicit", changes=SMALL)


def test_a_function_is_scored_with_the_values_that_its_variables_have_at_that_moment(monkeypatch):
    enclosed = 0.0

    def fit(left, right, proximity):
        return W + TABLE[1] + settings.bonus + enclosed

    judge = Judge(small(), fitness=fit)
    scores = [judge.score(genome := [0] * judge.bits)[0]]
    monkeypatch.setitem(globals(), "W", 10.0)
    scores += [Judge(small(), fitness=fit).score(genome)[0]]
    TABLE[1] = 1
    scores += [judge.score(genome)[0]]
    monkeypatch.setattr(settings, "bonus", 2.0)
    scores += [judge.score(genome)[0]]
    enclosed = 4.0
    assert [*scores, judge.score(genome)[0]] == [0, 10, 11, 13, 17]


def test_a_helper_that_numba_keeps_stale_is_refused(monkeypatch):
    @register_jitable
    def weight():
        return W

    def fit(left, right, proximity):
        return weight()

    Judge(small(), fitness=fit)
    monkeypatch.setitem(globals(), "W", 10.0)
    with pytest.raises(KheperaError, match="other values when compiled"):
        Judge(small(), fitness=fit)


def test_resume_takes_only_a_function_that_gives_the_same_values(tmp_path, monkeypatch):
    evolve(small(), tmp_path, 1, fitness=lambda left, right, near: left - W * near)
    with pytest.raises(KheperaError, match="gives other values"):
        resume(tmp_path, fitness=lambda left, right, near: right - W * near)
    assert resume(tmp_path, generations=3, fitness=lambda a, b, c: a - c * W).generations == 3
    monkeypatch.setitem(globals(), "W", 0.001)
    with pytest.raises(KheperaError, match="gives other values"):
        resume(tmp_path, fitness=lambda left, right, near: left - W * near)


def seven(left, right, proximity):
    return 7.0


def test_a_run_with_no_fingerprint_resumes_by_the_functions_name_and_gains_one(tmp_path):
    evolve(small(), tmp_path, 1, fitness=seven)
    stored = json.loads((tmp_path / "run.json").read_text())
    bare = {key: value for key, value in stored.items() if key not in ("fitness_fingerprint", "model")}
    (tmp_path / "run.json").write_text(json.dumps(bare))
    with pytest.raises(KheperaError, match="seven"):
        resume(tmp_path, fitness=lambda left, right, near: 7.0)
    resume(tmp_path, fitness=seven)
    assert json.loads((tmp_path / "run.json").read_text()) == stored


def test_a_report_scores_with_the_runs_function_or_not_at_all_and_has_the_summarys_robot_time(tmp_path):
    summary = evolve(small(), tmp_path, 1, fitness=seven)
    page = report(tmp_path).read_text()
    assert "explicit fitness" not in page and "fitness 0." not in (tmp_path / "figures/paths.svg").read_text()
    assert f"Robot time<td>{duration(summary.robot_s)}<" in page
    assert "seven fitness<td>7.000" in report(tmp_path, fitness=seven).read_text()
    with pytest.raises(KheperaError, match="gives other values"):
        report(tmp_path, fitness=lambda left, right, near: 8.0)


KERNEL = """
import tuning
from kheperad.batch import kernel

@kernel("float64()")
def speed():
    return tuning.SPEED

print(speed(), "stored" if speed.stats.cache_hits else "compiled")
"""


def test_the_kernel_cache_notices_a_constant_in_another_file_and_damage(rig):
    rig.env |= {"XDG_CACHE_HOME": str(rig.folder / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
    (rig.folder / "mine.py").write_text(KERNEL)

    def run(speed):
        (rig.folder / "tuning.py").write_text(f"SPEED = {speed}")
        return rig.run(sys.executable, "mine.py").stdout.split()

    assert [run(1), run(1), run(2)] == [["1.0", "compiled"], ["1.0", "stored"], ["2.0", "compiled"]]
    for damage in (lambda data: b"", lambda data: data[:300] + bytes([data[300] ^ 1]) + data[301:]):
        for file in filter(lambda path: path.is_file(), (rig.folder / "cache").rglob("*")):
            file.write_bytes(file.read_bytes() and damage(file.read_bytes()))
        assert run(2) == ["2.0", "compiled"]
