// Shows a history, whether it is live or recorded.
import { drawArena } from "./arena.js";
import { element, list, say, sentence } from "./canvas.js";
import { drawController, drawWheels } from "./charts.js";
import { KEPT_TICKS, isTick } from "./history.js";
import { drawCamera, drawRing, listReadings } from "./sensors.js";

const ms = (seconds, digits) => `${((seconds ?? 0) * 1000).toFixed(digits)} ms`;

function listTiming({ frames, period }) {
  const now = frames.at(-1);
  list("timing", !now ? [] : [
    ["Tick", now.tick],
    ["Late by", ms(now.lateness_s, 3)],
    [`Worst in ${(KEPT_TICKS * period).toFixed(0)} s`, ms(Math.max(...frames.map((frame) => frame.lateness_s ?? 0)), 3)],
    ["Reading", ms(now.sense_s, 1)],
    ["Thinking, and speeds", ms(now.think_s, 1)],
    ["Motors", ms(now.act_s, 1)],
  ]);
}

export function show(history) {
  const frame = history.last;
  if (!frame) return;
  say("state", frame.state);
  element("state").className = isTick(frame) ? frame.state : `${frame.state} unreached`;
  say("controller", frame.controller?.split("/").at(-1) ?? "no controller"); // a phone has no room for its folder
  element("controller").title = frame.controller ?? "";
  say("reason", sentence(frame.reason ?? ""));
  [listTiming, listReadings, drawArena, drawRing, drawCamera, drawWheels, drawController].forEach((panel) => panel(history));
  document.body.dataset.time = frame.time;
}
