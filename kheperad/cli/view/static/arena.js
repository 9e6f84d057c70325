// The robot from above: in its arena if it is virtual, and otherwise on a path that is reckoned from its wheels.
import { GREY, INK, LEFT, disc, drawRobot, grey, line, pen, say, widthOf } from "./canvas.js";

const MARGIN = 6, SCALE_HEIGHT = 20, RIM = "#aab4c0";

const pairs = (flat) => Array.from({ length: flat.length / 2 }, (_, index) => flat.slice(2 * index, 2 * index + 2));

function fill(context, points, colour) {
  line(context, points, "transparent", 1);
  Object.assign(context, { fillStyle: colour }).fill();
}

function drawScene(context, scene, place, scale) {
  const { width_mm: width, height_mm: height } = scene, placed = (flat) => pairs(flat).map(place);
  const rim = placed([0, 0, width, 0, width, height, 0, height, 0, 0, width, 0]);
  context.save();
  fill(context, rim, "white");
  context.clip();
  Object.assign(context, { globalCompositeOperation: "darken", lineCap: "round" }); // as the floor sensors see it
  for (const shape of scene.floor ?? []) {
    const points = placed(shape.points_mm), colour = grey(0.25 + 0.75 * (shape.grey ?? 0));
    if (!shape.width_mm) fill(context, points, colour);
    else if (points.length > 1) line(context, points, colour, shape.width_mm * scale);
    else disc(context, points[0], shape.width_mm / 2 * scale, colour);
  }
  context.globalCompositeOperation = "source-over";
  for (const { x_mm, y_mm, reach_mm } of scene.lamps ?? []) {
    const at = place([x_mm, y_mm]), glow = context.createRadialGradient(...at, 0, ...at, reach_mm * scale);
    glow.addColorStop(0, "#ffd00099");
    glow.addColorStop(1, "#ffd00000");
    disc(context, at, reach_mm * scale, glow);
  }
  context.restore();
  line(context, rim, scene.stripes_mm ? RIM : GREY, 4);
  for (const points of (scene.obstacles ?? []).map((shape) => placed(shape.points_mm))) {
    fill(context, points, "#c9b79c");
    line(context, [...points, ...points.slice(0, 2)], scene.stripes_mm ? RIM : GREY, 3);
  }
  line(context, pairs(placed(scene.stripes_mm ?? [])).flatMap((ends) => [...ends, null]), "black", 4);
  for (const { x_mm, y_mm } of scene.lamps ?? []) {
    disc(context, place([x_mm, y_mm]), 6, "#9a6a00");
    disc(context, place([x_mm, y_mm]), 5, "#ffd000");
  }
}

function around(path, diameter) {
  const spans = ["x_mm", "y_mm"].map((axis) => [Math.min, Math.max].map((end) => end(...path.map((pose) => pose[axis]))));
  const side = Math.max(...spans.map(([low, high]) => high - low), 5 * diameter) + diameter;
  return { middle: spans.map(([low, high]) => (low + high) / 2), size: [side, side] };
}

export function drawArena({ frames, path, robot, scene: known }) {
  const isTrue = Boolean(frames.at(-1)?.pose), scene = isTrue ? known : null, diameter = (scene?.robot_diameter_mm ?? robot?.diameter_mm);
  say("arena-note", !path.length ? "" : isTrue ? "the virtual robot's true pose" : "unknown. The path is reckoned from wheel speeds, so it drifts");
  if (!path.length || !diameter) return pen("arena", 0);
  const { middle, size } = scene ? { middle: [scene.width_mm / 2, scene.height_mm / 2], size: [scene.width_mm, scene.height_mm] } : around(path, diameter);
  const width = widthOf("arena"), scale = Math.min((width - 2 * MARGIN) / size[0], Math.min(1.1 * width, 400) / size[1]);
  const height = Math.round(size[1] * scale + 2 * MARGIN), context = pen("arena", height + SCALE_HEIGHT);
  const place = ([x, y]) => [width / 2 + (x - middle[0]) * scale, height / 2 - (y - middle[1]) * scale];
  if (scene) drawScene(context, scene, place, scale);
  const points = path.map(({ x_mm, y_mm }) => place([x_mm, y_mm]));
  line(context, points, `${LEFT}88`, 1.5);
  drawRobot(context, points.at(-1), path.at(-1).heading_rad, Math.max(3, diameter / 2 * scale), LEFT);
  const bar = 10 ** Math.floor(Math.log10(width / 2 / scale)), y = height + SCALE_HEIGHT / 2;
  line(context, [[MARGIN, y], [MARGIN + bar * scale, y]], INK, 2);
  Object.assign(context, { fillStyle: INK }).fillText(`${bar / 10} cm`, 2 * MARGIN + bar * scale, y);
}
