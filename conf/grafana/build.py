"""Writes dashboards/*.json with Grafana's own SDK, whose types come from Grafana's schema."""

from pathlib import Path

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.common import BigValueColorMode, BigValueGraphMode, BigValueTextMode
from grafana_foundation_sdk.models.dashboard import DataSourceRef, VariableRefresh

SOURCE = DataSourceRef(type_val="prometheus", uid="kheperad")


def queries(panel, title, unit, expressions):
    """In an expression, @ stands for the chosen instance."""
    panel.title(title).unit(unit).datasource(SOURCE)
    for letter, (legend, expression) in zip("ABCD", expressions.items(), strict=False):
        query = prometheus.Dataquery().expr(expression.replace("@", 'instance="$instance"'))
        panel.with_target(query.legend_format(legend).ref_id(letter))
    return panel


def graph(title, unit, expressions):
    panel = timeseries.Panel().span(8).height(8).legend(common.VizLegendOptions().show_legend(True))
    return queries(panel, title, unit, expressions)


def figure(title, unit, expression, label=None):
    """Of this moment only, or it would list every state that there has been."""
    panel = stat.Panel().span(6).height(4).graph_mode(BigValueGraphMode.NONE).color_mode(BigValueColorMode.NONE)
    panel.text_mode(BigValueTextMode.NAME if label else BigValueTextMode.VALUE)
    panel = queries(panel, title, unit, {label or title: expression})
    panel.build().targets[0].instant = True
    return panel


def rate(name, labels=""):
    return f"rate(kheperad_{name}{{@{labels}}}[$__rate_interval])"


def quantiles(name):
    return {f"p{q}": f"histogram_quantile(0.{q}, {rate(f'{name}_seconds_bucket')})" for q in (50, 99)}


LOOP = [
    figure("State", "none", "kheperad_state{@} == 1", "{{state}}"),
    figure("Controller", "none", "kheperad_controller_info{@}", "{{controller}}"),
    figure("Age of the last reading", "s", "kheperad_reading_age_seconds{@}"),
    figure("Overruns in the time shown", "none", "round(increase(kheperad_overruns_total{@}[$__range]))"),
    graph("Tick lateness", "s", quantiles("tick_lateness")),
    graph("From reading to motor command", "s", quantiles("sense_to_act")),
    graph("Mean time per phase", "s", {"{{phase}}": f"{rate('phase_seconds_sum')} / {rate('phase_seconds_count')}"}),
    graph("Line use", "percentunit", {"busy": rate("line_busy_seconds_total")}),
    graph("Line errors a minute", "none", {"{{kind}}": f"60 * {rate('link_errors_total')}"}),
    graph("States", "none", {"{{state}}": "kheperad_state{@} == 1"}),
    graph(
        "Wheel speeds",
        "velocityms",
        {
            f"{{{{wheel}}}}, {kind}": f"kheperad_{kind}_speed_meters_per_second{{@}}"
            for kind in ("commanded", "measured")
        },
    ),
    graph("Fitness of the last evaluation", "none", {"{{function}}": "kheperad_fitness{@}"}),
    graph("Evaluations an hour", "none", {"{{outcome}}": f"3600 * {rate('evaluations_total')}"}),
    graph("Wheels blocked for", "s", {"stall": "kheperad_stalled_seconds{@}"}),
    graph("Battery, in V or mAh", "none", {"level": "kheperad_battery_volts{@} or kheperad_battery_coulombs{@} / 3.6"}),
    graph("Memory of the loop's process", "bytes", {"resident": "process_resident_memory_bytes{@}"}),
]

EVOLUTION = [
    figure("Generations done", "none", "khepera_evolve_generation{@}"),
    figure("Progress", "percentunit", "khepera_evolve_generation{@} / khepera_evolve_generations{@}"),
    figure("Best fitness", "none", "khepera_evolve_best_fitness{@}"),
    figure("Robot time", "s", "khepera_evolve_robot_seconds_total{@}"),
    graph("Generations' fitness", "none", {kind: f"khepera_evolve_{kind}_fitness{{@}}" for kind in ("best", "mean")}),
    graph("The last individual's fitness", "none", {"last": "khepera_evolve_last_fitness{@}"}),
    graph("Results an hour", "none", {"scored": "3600 * rate(khepera_evolve_results_total{@}[$__rate_interval])"}),
]


def board(title, uid, metric, panels):
    instances = dashboard.QueryVariable("instance").datasource(SOURCE).query(f"label_values({metric}, instance)")
    builder = dashboard.Dashboard(title).uid(uid).tags(["kheperad"]).refresh("5s").time("now-1h", "now")
    builder.with_variable(instances.refresh(VariableRefresh.ON_TIME_RANGE_CHANGED))
    for number, panel in enumerate(panels, 1):
        builder.with_panel(panel.id(number))
    return JSONEncoder(sort_keys=True, indent=1).encode(builder.build()) + "\n"


DASHBOARDS = {
    "loop.json": board("kheperad: loop", "kheperad-loop", "kheperad_ticks_total", LOOP),
    "evolution.json": board("kheperad: evolution", "kheperad-evolution", "khepera_evolve_generation", EVOLUTION),
}

if __name__ == "__main__":
    for name, text in DASHBOARDS.items():
        (Path(__file__).parent / "dashboards" / name).write_text(text)
