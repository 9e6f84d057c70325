"""The parts of a report that simulate: what the champion does, how it is wired, and how its generation drives."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import asdict

from kheperad.api import Behaviours, Episode, Source, registry
from kheperad.api.genome_file import from_text
from kheperad.evolve.analysis import behaviour
from kheperad.evolve.analysis.baselines import baselines
from kheperad.evolve.experiment import Experiment
from kheperad.evolve.reports import figures, moving, paths
from kheperad.evolve.reports.sections import Aside, Picture, Section, Table
from kheperad.evolve.scoring.rollouts import unseen_trials
from kheperad.evolve.scoring.rounds import Result
from kheperad.evolve.scoring.unseen import assessed, side_by_side
from kheperad.sim.outcomes import Outcomes
from kheperad.tasks.checked import CheckedTask
from kheperad.tasks.functions import OfACycle

TRIALS, TRIALS_EACH, DRAWN = 200, 16, 4
MOST_INDIVIDUALS = 60
RASTER_CYCLES = 20


@dataclass(frozen=True)
class Trials:
    """Those of `khepera-evolve test`."""

    experiment: Experiment
    task: CheckedTask
    can_score: bool
    """False if `task` only stands in for the run's own fitness function."""

    def of(self, source: Source, count: int, **options: Any) -> Iterator[Outcomes]:
        return unseen_trials(source, self.experiment, self.task, count, **options)

    def source(self, result: Result) -> Source:
        genome = from_text([result.genome], self.experiment.encoding(self.task).space)[0]
        return Source(f"individual {result.individual}", self.experiment.genome_file(genome, task=self.task))

    @property
    def kinds(self) -> Behaviours | None:
        """A plugin's are ways to avoid walls, and say nothing of another task."""
        is_papers = isinstance(self.task.task, OfACycle)
        return registry.named(self.experiment.controller["plugin"]).behaviours() if is_papers else None


def champion_section(champion: Source, trials: Trials) -> Section:
    experiment, task, first = trials.experiment, trials.task, next(trials.of(champion, TRIALS_EACH))
    assert first.episodes
    episodes, result = first.episodes.each(), assessed(trials.of(champion, TRIALS), experiment, task)
    (commonest, count), *others = behaviour.names_of(episodes)
    words = f"In {count} of its first {TRIALS_EACH} trials it {commonest}."
    words += "".join(f" In {count} it {name}." for name, count in others)
    if trials.kinds and (kind := trials.kinds.name(first.episodes, asdict(result))):
        words += f" Among the paper's behaviours, it is “{kind}”."
    pace = f"at {times} times its real speed" if (times := moving.speed_up(episodes[0])) > 1 else "in real time"
    section = Section("The champion, simulated on unseen trials", [words])
    section.parts.append(Picture("moving", moving.moving(episodes[0]), f"Its first trial, {pace}."))
    rows, panels = result.rows(), paths.panels_of(first)[:DRAWN]
    if trials.can_score:
        compared, notes = {"the champion": result}, list[str]()
        if "pixels" in experiment.encoding(task).needs.sensors:
            compared["the champion, blinded"] = assessed(trials.of(champion, TRIALS, blind=True), experiment, task)
        header, *beside = side_by_side(compared | baselines(experiment, task, TRIALS, say=notes.append))
        worth = f"Baselines, in the same {TRIALS} trials. A champion that does not beat them has learnt little."
        section.parts += [Table(rows), worth, Table(beside, header), *notes]
    else:
        rows[0] = "fitness", "needs the run's own function. From Python: report(directory, fitness=function)"
        section.parts.append(Table(rows))
        panels = [("", episode) for _, episode in panels]
    drawn = figures.svg(paths.paths(panels, columns=2))
    section.parts.append(Picture("paths", drawn, f"The first {DRAWN} trials. {paths.LEGEND}"))
    section.parts.append(Aside("How a behaviour is named", behaviour.RULE))
    return section


def network_section(champion: Source, trials: Trials) -> Section:
    section = Section("Inside the champion")
    if wiring := registry.draw(champion, trials.experiment.described_robot(trials.task)):
        section.parts.append(Picture("wiring", wiring, "Its wiring.", scrolls=True))
    cycles: list[Any] = []
    (trial,) = trials.of(champion, 1, watch=lambda controllers: cycles.append(controllers[0].telemetry()))
    assert trial.episodes
    nearest = int(trial.episodes.each()[0].gap_mm.argmin())
    first = max(0, min(nearest - RASTER_CYCLES // 2, len(cycles) - RASTER_CYCLES))
    period_s, spikes = trials.experiment.trial.period_s, defaultdict[str, list[float]](list)
    for cycle, telemetry in enumerate(cycles[first : first + RASTER_CYCLES], first):
        for name, updates in telemetry.get("spikes", {}).items():
            spikes[name] += [(cycle + update / telemetry.get("updates", 1)) * period_s for update in updates]
    if spikes:
        raster = figures.svg(figures.raster(spikes, first * period_s, (first + RASTER_CYCLES) * period_s))
        section.parts.append(Picture("raster", raster, "Its spikes around its closest approach to a wall."))
    return section


def generation_section(population: Sequence[Result], trials: Trials) -> Section:
    section = Section("Behaviours in the last generation")
    if (kinds := trials.kinds) is None:
        return section
    rows, examples, counts = [], dict[str, Episode](), Counter[str]()
    for individual in (best := population[:MOST_INDIVIDUALS]):
        outcomes = next(trials.of(trials.source(individual), TRIALS_EACH))
        assert outcomes.episodes
        result = assessed([outcomes], trials.experiment, trials.task)
        if name := kinds.name(outcomes.episodes, asdict(result)):
            unseen = f"{result.fitness:.3f}" if trials.can_score else "not scored"
            collisions = f"{result.collisions_per_minute:.2f}"
            rows.append((individual.individual, name, f"{individual.fitness:.3f}", unseen, collisions))
            examples.setdefault(name, outcomes.episodes.each()[0])
            counts[name] += 1
    found = "".join(f" {name}: {count}." for name, count in counts.most_common())
    section.parts.append(
        f"{len(rows)} of the best {len(best)} are good, over {TRIALS_EACH} simulated trials each.{found}"
    )
    if rows:
        drawn = figures.svg(paths.paths(list(examples.items()), columns=2))
        section.parts.append(Picture("behaviours", drawn, "The fittest of each kind."))
        section.parts.append(Table(rows, ("No.", "Behaviour", "In the run", "Unseen", "Collisions a minute")))
    section.parts.append(Aside("How these are told apart", kinds.rule))
    return section
