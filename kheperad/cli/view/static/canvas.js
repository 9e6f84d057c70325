// All text from outside goes through textContent or fillText, so it is never taken for markup.

export const LEFT = "#1f77b4", RIGHT = "#d9730d", INK = "#1c2430", GREY = "#5b6675", FAINT = "#d5dae0";
const MOST_PIXELS_HIGH = 8000;

export const element = (id) => document.getElementById(id);
export const widthOf = (id) => element(id).clientWidth;
export const grey = (share) => `rgb(${255 * share}, ${255 * share}, ${255 * share})`;
export const sentence = (text) => text.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1));

export function say(id, text) {
  if (element(id).textContent !== text) element(id).textContent = text;
}

export function list(id, rows) {
  const cell = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  element(id).replaceChildren(...rows.flatMap(([name, value]) => [cell("dt", name), cell("dd", value)]));
}

// A cleared canvas that is measured in CSS pixels, so its text has one size on every screen.
export function pen(id, height) {
  const canvas = element(id), width = widthOf(id), context = canvas.getContext("2d");
  const ratio = Math.min(devicePixelRatio, MOST_PIXELS_HIGH / height);
  const size = { width: Math.round(width * ratio), height: Math.round(height * ratio) };
  if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size).style.height = `${height}px`;
  context.reset();
  context.scale(ratio, ratio);
  return Object.assign(context, { font: "12px system-ui, sans-serif", fillStyle: INK, textBaseline: "middle", lineJoin: "round" });
}

// A null among the points lifts the pen.
export function line(context, points, colour, width) {
  context.beginPath();
  points.forEach((point, index) => point && (points[index - 1] ? context.lineTo(...point) : context.moveTo(...point)));
  Object.assign(context, { strokeStyle: colour, lineWidth: width }).stroke();
}

export function disc(context, [x, y], radius, colour) {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  Object.assign(context, { fillStyle: colour }).fill();
}

export function drawRobot(context, [x, y], heading, radius, colour) {
  disc(context, [x, y], radius, colour);
  line(context, [[x, y], [x + radius * Math.cos(heading), y - radius * Math.sin(heading)]], "white", 2);
}
