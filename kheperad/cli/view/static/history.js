// The last frames of one unbroken stretch. Nothing in it outlives a restart, a lost link or a long silence.

export const KEPT_TICKS = 300;
const SILENCE_S = 2, LOST_TICKS_BRIDGED = 3, FASTEST_MM_S = 1500;

// While no robot answers, a frame tells only the state.
export const isTick = (frame) => "act_s" in frame;

export class History {
  robot = null;
  scene = null;
  last = null;
  frames = [];
  path = [];
  sensors = {};

  get period() { return this.robot?.period_s ?? 0.1; }

  forget() { Object.assign(this, { frames: [], path: [], sensors: {} }); }

  enter(scene) {
    if (this.scene && JSON.stringify(scene) !== JSON.stringify(this.scene)) this.path = [];
    this.scene = scene;
  }

  add(frame) {
    const before = this.last;
    this.last = frame;
    if (!isTick(frame)) return;
    const silence = before && Math.abs(frame.time - before.time) > SILENCE_S + this.period;
    if (!before || !isTick(before) || frame.tick <= before.tick || silence) this.forget();
    this.#move(frame, this.frames.at(-1));
    this.frames = [...this.frames.filter(({ tick }) => tick > frame.tick - KEPT_TICKS), frame];
    for (const [name, values] of Object.entries(frame.sensors ?? {})) this.sensors[name] = { values, tick: frame.tick };
  }

  #move(frame, before) {
    const from = this.path.at(-1), ticks = frame.tick - before?.tick;
    const to = frame.pose ?? this.#reckoned(from ?? { x_mm: 0, y_mm: 0, heading_rad: Math.PI / 2 }, frame, ticks || 0);
    const distance = from && Math.hypot(to.x_mm - from.x_mm, to.y_mm - from.y_mm);
    const carried = distance > FASTEST_MM_S * this.period / 2 * ticks;
    if (!(ticks <= LOST_TICKS_BRIDGED) || !frame.pose !== !before.pose || (frame.pose && carried)) this.path = [];
    if (!this.path.length || distance || to.heading_rad !== from.heading_rad) this.path = [...this.path.slice(1 - KEPT_TICKS), to];
  }

  #reckoned({ x_mm, y_mm, heading_rad }, frame, ticks) {
    const [left, right] = frame.speeds_mm_s ?? frame.command_mm_s ?? [0, 0], seconds = this.robot ? ticks * this.period : 0;
    const ahead = (left + right) / 2 * seconds, turn = seconds && (right - left) / this.robot.wheelbase_mm * seconds;
    const middle = heading_rad + turn / 2;
    return { x_mm: x_mm + ahead * Math.cos(middle), y_mm: y_mm + ahead * Math.sin(middle), heading_rad: heading_rad + turn };
  }

  // A sensor's values, or how many seconds ago they were last read if that is too long to show them.
  reading(name, freshTicks) {
    const { values, tick } = this.sensors[name] ?? {}, ticks = this.frames.at(-1)?.tick - tick;
    return ticks > freshTicks ? { age: ticks * this.period } : { values };
  }

  // The frames of the controller that is driving, since it began.
  get run() {
    const { frames } = this, now = frames.at(-1);
    if (!["running", "evaluating"].includes(now?.state)) return [];
    const other = frames.findLastIndex(({ controller, state }) => controller !== now.controller || state !== now.state);
    return frames.slice(Math.max(other + 1, frames.findLastIndex(({ step }) => step === 0)));
  }
}
