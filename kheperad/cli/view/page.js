// All text from the daemon goes through textContent or fillText, so it is never taken for markup.
"use strict";

const KEPT_FRAMES = 300, RASTER_FRAMES = 30, PATH_POINTS = 1200, MOST_ROWS = 48;
const CLOCK_DRIFT_S = 0.01; // allowed for each frame, so that the page recovers when a clock is set
const STOP_PATIENCE_MS = 2000, RETRY_MS = 500;
const LEFT = "#1f77b4", RIGHT = "#d9730d", INK = "#1c2430", FAINT = "#d5dae0";

let robot = null, frames = [], sensors = {}, path = [{ x: 0, y: 0, heading: Math.PI / 2 }];
let lastFresh = null, trouble = "";
let clockGap = Infinity; // the robot's host has a clock of its own: the quickest frame tells how far off

const element = (id) => document.getElementById(id);
const say = (id, text) => { element(id).textContent = text; };
const ms = (seconds, digits) => `${((seconds ?? 0) * 1000).toFixed(digits)} ms`;

function pen(id) {
  const canvas = element(id), context = canvas.getContext("2d");
  context.clearRect(0, 0, canvas.width, canvas.height);
  Object.assign(context, { font: "22px system-ui, sans-serif", fillStyle: INK, textAlign: "left", textBaseline: "middle" });
  return [context, canvas.width, canvas.height];
}

function line(context, points, colour, width) {
  context.beginPath();
  points.forEach(([x, y]) => context.lineTo(x, y));
  Object.assign(context, { strokeStyle: colour, lineWidth: width, lineJoin: "round" });
  context.stroke();
}

function drawRobot(context, x, y, heading, radius) {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  context.fillStyle = "#aab4c0";
  context.fill();
  line(context, [[x, y], [x + radius * Math.cos(heading), y - radius * Math.sin(heading)]], INK, 4);
}

function drawRing() {
  const [context, width, height] = pen("ring");
  const at = (bearing, radius) => [width / 2 - radius * Math.sin(bearing), height / 2 - radius * Math.cos(bearing)];
  drawRobot(context, width / 2, height / 2, Math.PI / 2, 80);
  Object.assign(context, { textAlign: "center", fillStyle: INK });
  robot.bearings_deg.forEach((degrees, index) => {
    const bearing = degrees * Math.PI / 180, value = sensors.proximity?.[index];
    line(context, [at(bearing, 88), at(bearing, 225)], FAINT, 20);
    line(context, [at(bearing, 88), at(bearing, 88 + 137 * (value ?? 0) / robot.proximity_max)], "#c0392b", 20);
    context.fillText(value ?? "", ...at(bearing, 256));
  });
  const scale = 130 / robot.diameter_mm;
  sensors.floor?.forEach((value, index) => { // each as a dot of the grey that it sees
    const [ahead, left] = robot.floor_mm[index], grey = 255 * value / robot.floor_max;
    context.beginPath();
    context.arc(width / 2 - left * scale, height / 2 - ahead * scale, 8, 0, 2 * Math.PI);
    context.fillStyle = `rgb(${grey}, ${grey}, ${grey})`;
    context.fill();
  });
}

function drawCamera() {
  const [context, width, height] = pen("camera"), pixels = sensors.pixels ?? [];
  if (!pixels.length) return context.fillText(robot.camera ? "No spare time on the line." : "None.", 0, 20);
  pixels.forEach((grey, index) => {
    context.fillStyle = `rgb(${grey}, ${grey}, ${grey})`;
    context.fillRect(index * width / pixels.length, 0, width / pixels.length + 1, height);
  });
  line(context, [[1, 1], [width - 1, 1], [width - 1, height - 1], [1, height - 1], [1, 1]], FAINT, 2);
}

function reckon([left, right]) {
  const { x, y, heading } = path.at(-1), ahead = (left + right) / 2 * robot.period_s;
  const turn = (right - left) / robot.wheelbase_mm * robot.period_s, middle = heading + turn / 2;
  path = [...path.slice(1 - PATH_POINTS), { x: x + ahead * Math.cos(middle), y: y + ahead * Math.sin(middle), heading: heading + turn }];
}

function drawPath() {
  const [context, width, height] = pen("path");
  const [[x0, x1], [y0, y1]] = ["x", "y"].map((axis) => [Math.min, Math.max].map((end) => end(...path.map((p) => p[axis]))));
  const scale = (height - 40) / (Math.max(x1 - x0, y1 - y0, 5 * robot.diameter_mm) + robot.diameter_mm);
  const place = ({ x, y }) => [width / 2 + (x - (x0 + x1) / 2) * scale, height / 2 - 15 - (y - (y0 + y1) / 2) * scale];
  context.fillText("10 cm", 100 * scale + 12, height - 14);
  line(context, [[2, height - 14], [2 + 100 * scale, height - 14]], INK, 3);
  line(context, path.map(place), LEFT, 3);
  drawRobot(context, ...place(path.at(-1)), path.at(-1).heading, robot.diameter_mm / 2 * scale);
}

function drawWheels() {
  const [context, width, height] = pen("wheels");
  const top = Math.max(80, ...frames.flatMap((f) => [...f.command_mm_s ?? [], ...f.speeds_mm_s ?? []].map(Math.abs)));
  const y = (speed) => height / 2 - speed / top * (height / 2 - 14);
  const x = (index) => width - (frames.length - 1 - index) * (width - 70) / KEPT_FRAMES;
  for (const speed of [top, 0, -top]) {
    line(context, [[70, y(speed)], [width, y(speed)]], FAINT, 2);
    context.fillText(speed.toFixed(0), 0, y(speed));
  }
  for (const [key, alpha, thickness] of [["command_mm_s", "44", 10], ["speeds_mm_s", "ff", 3]]) {
    [LEFT, RIGHT].forEach((colour, wheel) =>
      line(context, frames.flatMap((f, index) => f[key] ? [[x(index), y(f[key][wheel])]] : []), colour + alpha, thickness));
  }
}

function drawSpikes(context, width, height, names) {
  const rowHeight = height / names.length, cycleWidth = (width - 70) / RASTER_FRAMES, recent = frames.slice(-RASTER_FRAMES);
  context.font = `${Math.min(22, rowHeight)}px system-ui, sans-serif`;
  names.forEach((name, row) => {
    context.fillStyle = name.startsWith("n") ? LEFT : "#5b6675";
    context.fillText(name, 0, (row + 0.5) * rowHeight);
    recent.forEach(({ telemetry }, cycle) => telemetry?.spikes?.[name]?.forEach((update) => {
      const x = width - (recent.length - cycle - update / (telemetry.updates ?? 1)) * cycleWidth;
      context.fillRect(x, (row + 0.15) * rowHeight, 2, 0.7 * rowHeight);
    }));
  });
}

function drawActivations(context, width, height, layers) {
  const rowHeight = Math.min(70, height / layers.length);
  layers.forEach((outputs, layer) => {
    const cell = Math.min(130, (width - 110) / outputs.length), y = layer * rowHeight;
    Object.assign(context, { fillStyle: INK, textAlign: "left" });
    context.fillText(`layer ${layer}`, 0, y + rowHeight / 2);
    outputs.forEach((output, node) => {
      Object.assign(context, { fillStyle: output < 0 ? RIGHT : LEFT, globalAlpha: 0.06 + 0.5 * Math.min(1, Math.abs(output)) });
      context.fillRect(110 + node * cell, y + 0.05 * rowHeight, 0.95 * cell, 0.9 * rowHeight);
      Object.assign(context, { fillStyle: INK, globalAlpha: 1, textAlign: "center" });
      if (cell > 70) context.fillText((output ?? NaN).toPrecision(3), 110 + (node + 0.475) * cell, y + rowHeight / 2);
    });
  });
}

function drawController({ spikes, activations, probes }) {
  const [context, width, height] = pen("brain");
  say("brain-title", spikes ? `Spikes, last ${RASTER_FRAMES} ticks` : activations ? "Activations" : "Controller");
  if (spikes) drawSpikes(context, width, height, Object.keys(spikes).slice(0, MOST_ROWS));
  else if (activations) drawActivations(context, width, height, activations);
  else context.fillText("It is not running, or tells nothing of its insides.", 0, 20);
  say("probes", Object.entries(probes ?? {}).slice(0, MOST_ROWS).map(([name, values]) =>
    `probe ${name}: ${Object.entries(values).map(([key, value]) => `${key} ${(value ?? NaN).toPrecision(4)}`).join(", ")}`).join("\n"));
}

function showFrame(frame) {
  const connected = frame.state !== "disconnected" && frame.sensors !== undefined;
  frames = [...frames.slice(1 - KEPT_FRAMES), frame];
  sensors = { ...sensors, ...frame.sensors };
  trouble = connected ? "" : "The robot does not answer.";
  const gap = Date.now() / 1000 - frame.time;
  clockGap = Math.min(clockGap + CLOCK_DRIFT_S, gap);
  if (connected && gap - clockGap < 1) lastFresh = performance.now();
  say("state", frame.state);
  element("state").className = frame.state;
  say("controller", frame.controller ?? "no controller");
  say("reason", frame.reason ?? "");
  say("tick", frame.tick);
  say("lateness", ms(frame.lateness_s, 3));
  say("worst", ms(Math.max(...frames.map((f) => f.lateness_s ?? 0)), 3));
  for (const phase of ["sense", "think", "act"]) say(phase, ms(frame[`${phase}_s`], 1));
  const pair = (wheels) => wheels?.map((speed) => speed.toFixed(0)).join(", ") ?? "none";
  say("speeds", `commanded ${pair(frame.command_mm_s)}; measured ${pair(frame.speeds_mm_s)}`);
  document.body.dataset.time = frame.time;
  checkFreshness();
  if (!robot) return;
  if (frame.speeds_mm_s?.some(Boolean)) reckon(frame.speeds_mm_s);
  [drawRing, drawCamera, drawPath, drawWheels].forEach((draw) => draw());
  drawController(frame.telemetry ?? {});
}

function checkFreshness() {
  const age = lastFresh === null ? Infinity : (performance.now() - lastFresh) / 1000;
  document.body.classList.toggle("stale", age > Math.max(0.5, 4 * (robot?.period_s ?? 0)));
  say("stale", `${lastFresh === null ? "No data yet." : `Stale: what you see is ${age.toFixed(0)} s old.`} ${trouble}`);
}

async function stop() {
  say("outcome", "Stopping…");
  // The request stays open, since a late stop is better than none.
  const overdue = setTimeout(say, STOP_PATIENCE_MS, "outcome", "NOT STOPPED: no answer so far. Use kheperactl stop, or the robot's switch.");
  try {
    const response = await fetch("stop", { method: "POST" });
    say("outcome", response.ok ? "" : `NOT STOPPED: ${await response.text()}`);
  } catch {
    say("outcome", "NOT STOPPED: this page has lost its server. Use kheperactl stop.");
  }
  clearTimeout(overdue);
}

const HANDLERS = {
  frame: showFrame,
  gone(reason) { trouble = `No daemon: ${reason}`; },
  status(status) {
    robot = status.robot;
    say("robot", `${robot.model} on ${status.port} at ${status.baud} baud, ${status.realtime ? "real-time" : "normal"} priority`);
  },
};

function listen() {
  const socket = new WebSocket(new URL("events", location.href).href.replace(/^http/, "ws"));
  socket.addEventListener("message", (message) => {
    const { event, data } = JSON.parse(message.data);
    HANDLERS[event](data);
  });
  socket.addEventListener("close", ({ reason }) => {
    trouble = reason || "kheperactl view does not answer.";
    setTimeout(listen, RETRY_MS);
  });
}

listen();
element("stop").addEventListener("click", stop);
document.addEventListener("keydown", ({ key }) => key === "Escape" && stop());
setInterval(checkFreshness, 100);
