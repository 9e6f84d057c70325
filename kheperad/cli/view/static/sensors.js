// What the robot senses. A reading that is no longer renewed gives way to its age.
import { FAINT, INK, disc, drawRobot, element, grey, line, list, pen, say, widthOf } from "./canvas.js";

const FRESH_TICKS = 8, SELDOM_FRESH_TICKS = 25, LABEL_WIDTH = 36, DRAWN = ["proximity", "pixels", "speeds"];
const unread = (age) => `not read for ${age.toFixed(0)} s`;

function fresh(history, name, id, otherwise) {
  const { values, age } = history.reading(name, FRESH_TICKS);
  const why = history.frames.length > FRESH_TICKS ? "not read: no spare time on the line" : "";
  say(id, values ? "" : otherwise ?? (age ? unread(age) : why));
  element(id).classList.toggle("old", !values && !otherwise);
  return values;
}

// Moves neighbours apart until their numbers have room. A Koala has several that look the same way.
function spread(bearings, gap) {
  const ring = bearings.map((degrees, index) => ({ index, at: degrees * Math.PI / 180 })).sort((a, b) => a.at - b.at);
  for (let round = 0; round < 100; round++) {
    ring.forEach((one, place) => {
      const next = ring[(place + 1) % ring.length], lack = gap - (next.at - one.at + (next === ring[0] ? 2 * Math.PI : 0));
      if (lack > 0) [one.at, next.at] = [one.at - lack / 2, next.at + lack / 2];
    });
  }
  return ring;
}

export function drawRing(history) {
  const { robot } = history, values = fresh(history, "proximity", "ring-note", robot ? null : "the robot's model is unknown");
  if (!robot) return pen("ring", 0);
  const width = widthOf("ring"), side = Math.min(width, 290), context = pen("ring", side);
  const labels = side / 2 - LABEL_WIDTH / 2, body = 0.15 * side, length = labels - body - 22;
  const at = (bearing, radius) => [width / 2 - radius * Math.sin(bearing), side / 2 - radius * Math.cos(bearing)];
  drawRobot(context, at(0, 0), Math.PI / 2, body, "#8d98a6");
  Object.assign(context, { textAlign: "center", fillStyle: INK });
  for (const { index, at: bearing } of spread(robot.bearings_deg, LABEL_WIDTH / labels)) {
    const value = values?.[index], share = Math.min(1, (value ?? 0) / robot.proximity_max);
    line(context, [at(bearing, body + 3), at(bearing, body + 3 + length)], FAINT, 10);
    line(context, [at(bearing, body + 3), at(bearing, body + 3 + length * share)], "#c0392b", 10);
    context.fillText(value ?? "–", ...at(bearing, labels));
  }
  history.reading("floor", FRESH_TICKS).values?.forEach((value, index) => { // each as a dot of the grey that it sees
    const [ahead, left] = (robot.floor_mm[index] ?? [0, 0]).map((mm) => 1.6 * body * mm / robot.diameter_mm);
    disc(context, [width / 2 - left, side / 2 - ahead], 4, grey(value / robot.floor_max));
  });
}

export function drawCamera(history) {
  const hasOne = history.robot?.camera || history.sensors.pixels;
  const pixels = fresh(history, "pixels", "camera-note", hasOne ? null : "none") ?? [];
  const width = widthOf("camera"), height = hasOne ? 36 : 0, context = pen("camera", height);
  pixels.forEach((value, index) => {
    context.fillStyle = grey(value / 255);
    context.fillRect(index * width / pixels.length, 0, width / pixels.length + 1, height);
  });
  Object.assign(context, { strokeStyle: FAINT }).strokeRect(0.5, 0.5, width - 1, height - 1);
}

export function listReadings(history) {
  const others = Object.keys(history.sensors).filter((name) => !DRAWN.includes(name)).sort().map((name) => {
    const { values, age } = history.reading(name, ["ambient", "counters"].includes(name) ? SELDOM_FRESH_TICKS : FRESH_TICKS);
    return [name, values?.join(" ") ?? unread(age)];
  });
  const inputs = Object.entries(history.run.at(-1)?.telemetry?.task_inputs ?? {});
  list("readings", [...others, ...inputs.map(([name, value]) => [name, Number(value).toPrecision(3)])]);
}
