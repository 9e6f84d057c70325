// Plays a recording. Only the few stretches of frames around the slider are held.
import { element, say } from "./canvas.js";
import { History, KEPT_TICKS, isTick } from "./history.js";
import { show } from "./page.js";

const STEP_MS = 50;

const slider = element("slider"), stretches = new Map();
let history = new History(), shown = -Infinity, wanted = 0, playing = false, seeking = false;

async function get(path) {
  const response = await fetch(path).catch(() => { throw Error("kheperactl view has ended. Run it again, and open its new address."); });
  if (!response.ok) throw Error(await response.text());
  return response.json();
}

function warn(text) {
  document.body.classList.toggle("stale", Boolean(text));
  say("stale", text);
}

document.body.dataset.feed = "played";
const recording = await get("recording");
const stretchOf = (frame) => Math.floor(frame / recording.stretch);

function elapsed(time) {
  const tenths = Math.max(0, Math.round(10 * (time - recording.first_time))), two = (count) => `${Math.floor(count)}`.padStart(2, "0");
  const hours = Math.max(time, recording.last_time) - recording.first_time >= 3600 ? `${Math.floor(tenths / 36000)}:` : "";
  return `${hours}${two(tenths / 600 % 60)}:${two(tenths / 10 % 60)}.${tenths % 10}`;
}

async function moveTo(target) {
  const first = Math.max(0, target - KEPT_TICKS + 1), [low, high] = [stretchOf(first), stretchOf(target)];
  for (const number of [...stretches.keys()]) if (number < low || number > high) stretches.delete(number);
  for (let number = low; number <= high; number++) if (!stretches.has(number)) stretches.set(number, await get(`stretch/${number}`));
  if (target < shown || shown < first) [history, shown] = [new History(), low * recording.stretch - 1];
  while (shown < target) {
    const { frames, robots } = stretches.get(stretchOf(++shown)), at = shown % recording.stretch;
    history.robot = robots[at] ?? history.robot;
    if (frames[at].scene) history.enter(frames[at].scene);
    history.add(frames[at]);
  }
  show(history);
  const { time } = history.last;
  warn(isTick(history.last) ? "" : "The robot did not answer at this time.");
  say("clock", elapsed(time));
  say("robot", `${recording.name}: ${history.robot?.model ?? "a robot"} on ${new Date(1000 * time).toLocaleString()}. It lasts ${elapsed(recording.last_time)}.`);
  slider.setAttribute("aria-valuetext", elapsed(time));
}

// However fast the slider moves, only its latest place is fetched.
async function seek(frame) {
  wanted = Math.min(frame, recording.count - 1);
  slider.value = Math.floor(wanted);
  if (seeking) return;
  seeking = true;
  try {
    while (shown !== Math.floor(wanted)) await moveTo(Math.floor(wanted));
  } catch (error) {
    play(false);
    warn(error.message);
  }
  seeking = false;
}

function play(on) {
  playing = on;
  say("play", on ? "Pause" : "Play");
  if (on && wanted === recording.count - 1) seek(0);
}

let before = performance.now();
setInterval(() => {
  const seconds = Math.min(1, (performance.now() - before) / 1000);
  before = performance.now();
  if (!playing) return;
  seek(wanted + seconds * element("speed").value / history.period);
  if (wanted === recording.count - 1) play(false);
}, STEP_MS);

slider.max = recording.count - 1;
say("warnings", recording.damage.join(" "));
element("events").append(...recording.events.map(({ frame, time, state, controller }) =>
  new Option(`${elapsed(time)} ${state}${controller ? `, ${controller}` : ""}`, frame)));
element("events").addEventListener("change", ({ target }) => {
  if (target.value) seek(Number(target.value));
  target.value = "";
});
slider.addEventListener("input", () => seek(slider.valueAsNumber));
element("play").addEventListener("click", () => play(!playing));
addEventListener("resize", () => show(history));
seek(0);
