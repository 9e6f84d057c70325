import json
import math
import re
import runpy
import shutil
import subprocess
import urllib.parse

import pytest
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.cog.plugins import register_default_plugins
from grafana_foundation_sdk.models.dashboard import Dashboard

from kheperad.api import Source
from tests.rig import ROOT, fetch, free_port, scripted, system_program, until

DASHBOARDS = {file.name: file.read_text() for file in (ROOT / "conf/grafana/dashboards").glob("*.json")}


@pytest.mark.system
def test_the_scrape_config_is_valid_and_each_alert_fires_when_it_should_and_only_then(rig):
    rig.run(system_program("promtool"), "check", "config", "prometheus.yml", cwd=ROOT / "conf/prometheus")
    rig.run(system_program("promtool"), "test", "rules", "alerts.test.yml", cwd=ROOT / "conf/prometheus")
    alerts, cases = ((ROOT / "conf/prometheus" / name).read_text() for name in ("alerts.yml", "alerts.test.yml"))
    assert set(re.findall(r"alert: (\w+)", alerts)) == set(re.findall(r"alertname: (\w+)", cases))


def test_the_dashboards_are_what_grafanas_sdk_builds_and_reads_back():
    assert runpy.run_path(str(ROOT / "conf/grafana/build.py"))["DASHBOARDS"] == DASHBOARDS
    register_default_plugins()
    for text in DASHBOARDS.values():
        read_back = JSONEncoder().encode(Dashboard.from_json(json.loads(text)))
        assert json.loads(
            read_back, object_hook=lambda o: {k: v for k, v in o.items() if (k, v) != ("custom", {})}
        ) == json.loads(text)


@pytest.mark.realtime
@pytest.mark.system
def test_a_controllers_name_stays_text_in_its_label(rig):
    daemon, name = rig.daemon("sim://"), '=a"} 1\nkheperad_ticks_total{b="\\'
    daemon.client().load(Source(name, b"01" * 28))
    assert daemon.metric("kheperad_controller_info", controller=name) == 1
    rig.run(system_program("promtool"), "check", "metrics", input=daemon.scrape())


@pytest.mark.realtime
@pytest.mark.system
def test_every_panel_and_alert_finds_data_in_a_real_prometheus(rig):
    robot = rig.robot("--model", "khepera4")
    daemon = rig.daemon(robot, model="khepera4")
    daemon.client().evaluate(scripted(), 1, 0.3)
    daemon.drive(robot)
    _, fast = rig.pair("--lockstep", name="fast")
    words = "khepera-evolve", "run", "--preset=proximity-explicit", "--out=run", "--generations=9999"
    small = "--set=search.population=4", "--set=trial.seconds=1", "--socket", fast.socket
    run = rig.spawn(*words, *small, "--metrics=127.0.0.1:0", stderr=subprocess.PIPE, text=True)
    evolving = re.search(r"http://(.*)/", until(lambda: "Metrics" in (line := run.stderr.readline()) and line))[1]
    rig.spawn("cat", stdin=run.stderr, stdout=subprocess.DEVNULL)
    for address in (daemon.metrics_address, evolving):
        rig.run(system_program("promtool"), "check", "metrics", input=fetch(f"http://{address}/metrics"))

    config = (ROOT / "conf/prometheus/prometheus.yml").read_text().replace(": 5s", ": 250ms")
    config = config.replace("127.0.0.1:9747", daemon.metrics_address).replace("127.0.0.1:9748", evolving)
    (rig.folder / "prometheus.yml").write_text(config)
    shutil.copy(ROOT / "conf/prometheus/alerts.yml", rig.folder)
    server = f"127.0.0.1:{free_port()}"
    flags = "--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={server}"
    rig.spawn(system_program("prometheus"), *flags, stderr=subprocess.DEVNULL)

    def has_data(query):
        try:
            answer = json.loads(fetch(f"http://{server}/api/v1/query?query={urllib.parse.quote(query)}"))
        except OSError:
            return False
        return any(math.isfinite(float(series["value"][1])) for series in answer["data"]["result"])

    queries = re.findall(r"(?:kheperad|process)_\w+", (rig.folder / "alerts.yml").read_text())
    for name, instance in {"loop.json": daemon.metrics_address, "evolution.json": evolving}.items():
        expressions = [
            target["expr"] for panel in json.loads(DASHBOARDS[name])["panels"] for target in panel["targets"]
        ]
        queries += [re.sub(r"\$__\w+", "1m", query.replace("$instance", instance)) for query in expressions]
    assert len(queries) > 30
    for query in queries:
        until(lambda query=query: has_data(query), pause_s=0.2)
    daemon.ctl("estop")
    until(lambda: has_data('ALERTS{alertname="KheperaEmergencyStop", alertstate="firing"}'), pause_s=0.2)
