// The live page's buttons, and what to do next in each state.
import { element, say, sentence } from "./canvas.js";

const STOP_PATIENCE_MS = 2000, MOST_FILE_BYTES = 8 * 2 ** 20;
const LOST = "this page has lost its server.";
const ADVICE = {
  idle: "To drive, press Start.",
  empty: "To drive, load a controller's file, such as examples/proximity.bin.",
  fault: "Check the robot. Then press Clear, or load another file.",
  estopped: "Check the robot. Then press Clear, and Start.",
  disconnected: "The daemon keeps trying. When the robot answers it is stopped, and you can press Start.",
};
let state = null, armed = null, busy = false, stops = 0;

async function post(path, body) {
  try {
    const response = await fetch(path, { method: "POST", body });
    return { ok: response.ok, text: await response.text() };
  } catch {
    return { ok: false, text: LOST };
  }
}

function answer(text, refused = false) {
  say("answer", sentence(text));
  element("answer").classList.toggle("refused", refused);
}

async function ask(doing, path, body) {
  busy = true;
  answer(doing);
  const { ok, text } = await post(path, body);
  busy = false;
  answer(ok ? "" : text, !ok);
  return ok ? text : null;
}

function disarm() {
  clearTimeout(armed?.timer);
  armed = null;
  element("confirm").hidden = true;
}

async function stop() {
  const own = ++stops, tell = (text) => own === stops && say("outcome", text);
  disarm();
  tell("Stopping…");
  // The request stays open, since a late stop is better than none.
  const overdue = setTimeout(tell, STOP_PATIENCE_MS, "NOT STOPPED: no answer so far. Use kheperactl stop, or the robot's switch.");
  const { ok, text } = await post("stop");
  clearTimeout(overdue);
  tell(ok ? "" : `NOT STOPPED: use the robot's switch${text === LOST ? ", or kheperactl stop" : ""}. ${sentence(text)}`);
}

async function arm() {
  const before = stops, text = await ask("", "arm");
  disarm();
  if (text === null || stops !== before) return;
  const { ticket, controller, seconds } = JSON.parse(text);
  armed = { ticket, timer: setTimeout(disarm, 1000 * seconds) };
  say("question", `Let ${controller} drive? The robot moves at once.`);
  element("confirm").hidden = false;
  element("cancel").focus(); // so that a second Enter starts nothing
}

function start() {
  const { ticket } = armed;
  disarm();
  ask("Starting…", `start?ticket=${ticket}`);
}

async function load() {
  const [file] = element("file").files;
  disarm();
  if (file?.size > MOST_FILE_BYTES) answer(`${file.name}: larger than the limit of 8 MiB.`, true);
  else if (file) await ask(`Loading ${file.name}…`, `load?name=${encodeURIComponent(file.name)}`, file);
  element("file").value = "";
}

// The robot has since confirmed a stop, so a warning that it has not is out of date.
export function seenStopped() {
  if (element("outcome").textContent.startsWith("NOT STOPPED")) say("outcome", "");
}

// With null, nothing is known of the daemon's state.
export function offer(frame) {
  if (frame?.state !== state && state && !busy) answer("");
  state = frame?.state ?? null;
  const mayStart = state === "idle" && Boolean(frame.controller);
  if (!mayStart) disarm();
  say("advice", ADVICE[state === "idle" && !mayStart ? "empty" : state] ?? "");
  element("load").disabled = busy || !["idle", "fault", "estopped"].includes(state);
  element("arm").disabled = busy || !mayStart;
  element("clear").disabled = busy || !["fault", "estopped"].includes(state);
}

const clicks = { stop, arm, start, cancel: disarm, load: () => element("file").click(), clear: () => ask("", `clear?state=${state}`) };
for (const [id, action] of Object.entries(clicks)) element(id).addEventListener("click", action);
element("file").addEventListener("change", load);
document.addEventListener("keydown", ({ key }) => key === "Escape" && stop());
