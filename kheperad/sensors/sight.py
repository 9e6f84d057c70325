"""Casts a fan of rays among many walls: one robot at a time, with a ray in each lane."""

from kheperad.lanes import Block, any_lane, floats, inline, load, lowest, pick, set_lanes, store, where
from kheperad.sensors import world
from kheperad.sensors.world import ALONG, AX, AY, COS, END, SIN, STRIPE_MARGIN_MM, UX, UY, X, Y

AHEAD, LEFTWARD, DX, DY, OFFSET, DISTANCE, LANDING, SLANT, SIGHT_ROWS = range(9)


@inline
def look(scene: Block, body: Block, lane: int, edge: int, work: Block) -> None:
    """From the rays' bearings in `work`, fills in where they land. Ray `edge` looks farthest to the side."""
    x, y, facing_cos, facing_sin = (
        pick(body, X, lane),
        pick(body, Y, lane),
        pick(body, COS, lane),
        pick(body, SIN, lane),
    )
    cos = facing_cos * load(work, AHEAD) - facing_sin * load(work, LEFTWARD)
    sin = facing_sin * load(work, AHEAD) + facing_cos * load(work, LEFTWARD)
    nearest, landing, slant = floats(1e9), floats(STRIPE_MARGIN_MM), floats(1.0)
    for sheet in world.sheets(scene, lane):
        dx, dy = load(scene, sheet + world.CENTRE_X) - x, load(scene, sheet + world.CENTRE_Y) - y
        ahead, aside = dx * facing_cos + dy * facing_sin, abs(dy * facing_cos - dx * facing_sin)
        beyond_edge = aside * pick(work, AHEAD, edge) - ahead * abs(pick(work, LEFTWARD, edge))
        in_view = set_lanes(beyond_edge < load(scene, sheet + world.BOUND))
        while in_view:
            k, in_view = lowest(in_view), in_view & (in_view - 1)
            to_x, to_y = pick(scene, sheet + world.CENTRE_X, k) - x, pick(scene, sheet + world.CENTRE_Y, k) - y
            bound = pick(scene, sheet + world.BOUND, k)
            if not any_lane((abs(to_x * sin - to_y * cos) < bound) & (to_x * cos + to_y * sin - bound < nearest)):
                continue
            shape = world.shape(sheet, k)
            dx, dy = load(scene, shape + AX) - x, load(scene, shape + AY) - y
            offset = dx * load(scene, shape + UY) - dy * load(scene, shape + UX)
            store(work, DX, dx)
            store(work, DY, dy)
            store(work, OFFSET, offset)
            fronts = set_lanes(world.faces(scene, shape, offset) & (load(scene, shape + END) > 0.0))
            while fronts:
                side, fronts = lowest(fronts), fronts & (fronts - 1)
                own_slant = 1.0 / (cos * pick(scene, shape + UY, side) - sin * pick(scene, shape + UX, side))
                distance = pick(work, OFFSET, side) * own_slant
                at = (pick(work, DX, side) * sin - pick(work, DY, side) * cos) * own_slant
                hit = (distance > 0.0) & (distance < nearest) & (at > -0.01) & (at < pick(scene, shape + END, side))
                nearest = where(hit, distance, nearest)
                landing = where(hit, at + pick(scene, shape + ALONG, side), landing)
                slant = where(hit, own_slant, slant)
    store(work, DISTANCE, nearest)
    store(work, LANDING, landing)
    store(work, SLANT, slant)
