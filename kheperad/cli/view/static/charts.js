// The wheels and the controller's insides, over the last ticks.
import { FAINT, GREY, INK, LEFT, RIGHT, line, pen, say, widthOf } from "./canvas.js";
import { KEPT_TICKS } from "./history.js";

const MOST_ROWS = 300, MOST_PROBES = 48, ROW = 14, CELL = 54, CELL_HEIGHT = 32, LATE_TICKS = 3;

const number = (value, digits) => (value ?? NaN).toPrecision(digits);
const colourOf = (motor) => motor?.startsWith("left") ? LEFT : motor?.startsWith("right") ? RIGHT : null;
const leftOut = (count, most, what) => count > most ? `Only the first ${most} of ${count} ${what} are shown.` : "";

export function drawWheels({ frames, period }) {
  const width = widthOf("wheels"), height = 120, axis = 36, context = pen("wheels", height + 16), now = frames.at(-1);
  const top = Math.max(80, ...frames.flatMap((f) => [...f.command_mm_s ?? [], ...f.speeds_mm_s ?? []].map(Math.abs)));
  const y = (speed) => height / 2 - speed / top * (height / 2 - 8);
  const x = (tick) => width - (now.tick - tick) * (width - axis) / KEPT_TICKS;
  for (const speed of [top, 0, -top]) {
    line(context, [[axis, y(speed)], [width, y(speed)]], FAINT, 1);
    context.fillText(speed.toFixed(0), 0, y(speed));
  }
  Object.assign(context, { fillStyle: GREY }).fillText(`${(KEPT_TICKS * period).toFixed(0)} s earlier`, axis, height + 8);
  for (const [key, alpha, thickness] of [["command_mm_s", "44", 5], ["speeds_mm_s", "ff", 1.5]]) {
    [LEFT, RIGHT].forEach((colour, wheel) => line(context, frames.flatMap((frame, index) => [
      ...frame.tick - frames[index - 1]?.tick > 1 ? [null] : [], frame[key] && [x(frame.tick), y(frame[key][wheel])],
    ]), colour + alpha, thickness));
  }
  const pair = (wheels) => wheels?.map((speed) => speed.toFixed(0)).join(", ") ?? "none";
  say("speeds", `commanded ${pair(now?.command_mm_s)}; measured ${pair(now?.speeds_mm_s)}`);
}

function drawSpikes(run, { spikes, motor_labels: motors }) {
  const all = Object.keys(spikes), names = all.slice(0, MOST_ROWS), context = pen("brain", names.length * ROW), width = widthOf("brain");
  const labels = names.map((name) => motors?.[name] ? `${name} ${motors[name]}` : name);
  const axis = Math.min(width / 2, 6 + Math.max(0, ...labels.map((label) => context.measureText(label).width)));
  const ticks = width < 500 ? 10 : 30, now = run.at(-1).tick, recent = run.filter(({ tick }) => tick > now - ticks);
  names.forEach((name, row) => {
    context.fillStyle = colourOf(motors?.[name]) ?? (/^n\d/.test(name) ? INK : GREY);
    context.fillText(labels[row], 0, (row + 0.5) * ROW, axis);
    recent.forEach(({ tick, telemetry }) => telemetry?.spikes?.[name]?.forEach((update) => {
      context.fillRect(width - (now + 1 - tick - update / (telemetry.updates || 1)) * (width - axis) / ticks, row * ROW + 2, 1, ROW - 4);
    }));
  });
  return [`Spikes, last ${ticks} ticks`, leftOut(all.length, MOST_ROWS, "rows")];
}

function drawActivations({ activations, motor_labels: motors }) {
  const axis = 54, across = Math.max(1, Math.floor((widthOf("brain") - axis) / CELL));
  const all = activations.flatMap((outputs, layer) => Array.from({ length: Math.ceil(outputs.length / across) },
    (_, row) => ({ layer, first: row * across, outputs: outputs.slice(row * across, (row + 1) * across) })));
  const rows = all.slice(0, MOST_ROWS / 2), context = pen("brain", rows.length * CELL_HEIGHT);
  rows.forEach(({ layer, first, outputs }, row) => {
    const y = (row + 0.5) * CELL_HEIGHT;
    if (!first) Object.assign(context, { fillStyle: GREY, textAlign: "left" }).fillText(`layer ${layer}`, 0, y);
    outputs.forEach((output, column) => {
      const x = axis + (column + 0.5) * CELL, motor = motors?.[`${layer},${first + column}`];
      Object.assign(context, { fillStyle: output < 0 ? "#8e5bb5" : "#2e9e6b", globalAlpha: 0.08 + 0.4 * Math.min(1, Math.abs(output)) });
      context.fillRect(x - CELL / 2, y - CELL_HEIGHT / 2, CELL - 2, CELL_HEIGHT - 2);
      Object.assign(context, { fillStyle: INK, globalAlpha: 1, textAlign: "center" });
      context.fillText(Math.abs(output) < 10 ? (output ?? NaN).toFixed(2) : number(output, 3), x, motor ? y - 7 : y, CELL - 4);
      if (motor) context.fillText(motor, x, y + 7, CELL - 4);
    });
  });
  return ["Activations", leftOut(all.length, rows.length, "rows")];
}

export function drawController({ run }) {
  const told = run.slice(-LATE_TICKS).findLast(({ telemetry }) => telemetry)?.telemetry ?? {};
  const probes = Object.entries(told.probes ?? {}), isDrawn = told.spikes || told.activations;
  const silence = !run.length ? "is not running" : probes.length ? "" : "tells nothing of its insides";
  const [title, note] = told.spikes ? drawSpikes(run, told) : told.activations ? drawActivations(told) : ["Controller", silence];
  if (!isDrawn) pen("brain", 0);
  say("brain-title", title);
  say("brain-note", note);
  say("probes", [...probes.slice(0, MOST_PROBES).map(([name, values]) =>
    `probe ${name}: ${Object.entries(values).map(([key, value]) => `${key} ${number(value, 4)}`).join(", ")}`,
  ), leftOut(probes.length, MOST_PROBES, "probes")].join("\n").trim());
}
