// Follows a daemon, and says so as soon as what is shown is no longer the present.
import { say } from "./canvas.js";
import { offer, seenStopped } from "./controls.js";
import { History, isTick } from "./history.js";
import { show } from "./page.js";

const CLOCK_DRIFT_S = 0.01; // allowed for each frame, so that the page recovers when a clock is set
const RETRY_MS = 500, CHECK_MS = 100;

const history = new History();
let watch = null, heard = -Infinity, lastFresh = null, trouble = "", isDue = false;
let clockGap = Infinity; // the robot's host has a clock of its own: the quickest frame tells how far off

function checkFreshness() {
  const ageOf = (time) => (performance.now() - time) / 1000, limit = Math.max(0.5, 4 * history.period);
  const age = lastFresh === null ? Infinity : ageOf(lastFresh), stale = age > limit || Boolean(trouble);
  document.body.classList.toggle("stale", stale);
  if (stale) say("stale", `${lastFresh === null ? "No data yet." : `Stale: what you see is ${age.toFixed(0)} s old.`} ${trouble}`);
  const isKnown = history.last && (isTick(history.last) ? ageOf(heard) <= limit + 1 : heard > -Infinity);
  offer(isKnown ? history.last : null);
  if (!isKnown) say("reason", "");
}

function paint() {
  isDue = false;
  show(history);
  checkFreshness();
}

function lose(why) {
  [trouble, heard] = [why, -Infinity];
  document.getElementById("state").classList.remove("unreached");
}

const HANDLERS = {
  watch(name) {
    if (name !== watch) history.last = null; // perhaps of another daemon, so nothing is joined to what came before
    watch = name;
  },
  status({ robot, port, baud, realtime, connected, battery, battery_unit, battery_low, warnings }) {
    if (connected || !history.frames.length) history.robot = robot;
    const charge = battery === null ? "" : `, battery ${battery} ${battery_unit}`;
    say("robot", `${robot.model} on ${port} at ${baud} baud, ${realtime ? "real-time" : "normal"} priority${charge}`);
    say("warnings", [...battery_low ? ["The battery is low."] : [], ...warnings].join(" "));
  },
  scene(scene) { history.enter(scene); },
  frame(frame) {
    history.add(frame);
    const gap = Date.now() / 1000 - frame.time;
    clockGap = Math.min(clockGap + CLOCK_DRIFT_S, gap);
    trouble = isTick(frame) ? "" : "The robot does not answer.";
    if (gap - clockGap < 1) heard = performance.now();
    if (gap - clockGap < 1 && isTick(frame)) lastFresh = heard;
    if (isTick(frame) && !["running", "evaluating"].includes(frame.state)) seenStopped();
    if (!isDue) requestAnimationFrame(paint);
    isDue = true;
  },
  gone() { lose("No daemon. Start kheperad again, and this page goes on."); },
};

function listen() {
  const socket = new WebSocket(new URL("events", location.href).href.replace(/^http/, "ws"));
  socket.addEventListener("message", (message) => {
    const { event, data } = JSON.parse(message.data);
    HANDLERS[event](data);
  });
  socket.addEventListener("close", ({ reason }) => {
    lose(reason || "kheperactl view has ended. Run it again, and open its new address.");
    setTimeout(listen, RETRY_MS);
  });
}

document.body.dataset.feed = "live";
listen();
setInterval(checkFreshness, CHECK_MS);
