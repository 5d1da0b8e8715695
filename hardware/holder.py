"""The six printed parts, each where it sits in the assembled holder."""

from manifold3d import CrossSection, Manifold

from hardware import triad
from hardware.dimensions import (
    BOTTOM_Z,
    FLOOR_Z,
    GLASS_RECESS_SIZE,
    HALF_WIDTH,
    SCREW_LENGTH,
    TOP_Z,
    Dimensions,
)
from hardware.shapes import along_y, along_z, disc, grown, loft, rectangle, teardrop, union

WALL = 2.4
COVER_THICKNESS = 3.0
COVER_SCREWS = [(x, z) for x in (-18.0, 18.0) for z in (-37.5, 38.0)]
SPRING_SCREW = (0.0, 41.0)
TRAY_SCREW = (14.0, BOTTOM_Z + 3.5)
SPRING_PRELOAD = 1.5

_PILOT_RADIUS, _FREE_RADIUS = 1.25, 1.7  # M3: the screw cuts a thread, or passes freely
_WINDOW_HALF = 10.5
_COLLAR_HEIGHT = 10.0
_SPRING_WIDTH, _SPRING_THICKNESS = 8.0, 2.4
_BAY_FLOOR_Z = -33.0
_TRAY_RIM, _TRAY_DEPTH = 7.0, 10.0


def body(size: Dimensions) -> Manifold:
    """A wet well for the tube and a dry bay for the board, which meet only at the window."""
    collar = along_z(disc(_collar_radius(size)), TOP_Z - 1, TOP_Z + _COLLAR_HEIGHT)
    block = along_z(_footprint(size), BOTTOM_Z, TOP_Z) + collar
    width, height, _ = GLASS_RECESS_SIZE
    recess = CrossSection.square((width, height), center=True)
    hollows = [
        _well(size),
        _chamber(size),
        along_y(recess, size.window_y, size.seat_y + 1),
        along_y(_bay(), size.seat_y, size.back_y + 1),
    ]
    return block - union(hollows) - _screw_holes(size)


def mask(size: Dimensions) -> Manifold:
    """Holds the board off the body, and hides each indicator LED in its own pocket."""
    plate = rectangle((triad.LEFT, triad.RIGHT), (triad.BOTTOM, triad.TOP)) - disc(_WINDOW_HALF)
    for hole in triad.HOLES:
        plate -= disc(_FREE_RADIUS, hole)
    pockets = (
        along_y(part.outline(margin=0.2), size.board_y - part.height - 0.4, size.board_y + 1)
        for part in triad.COMPONENTS
    )
    return along_y(plate, size.seat_y, size.board_y) - union(pockets)


def cover(size: Dimensions) -> Manifold:
    """Closes the bay. The wires leave through two right angles, which keep light out."""
    outside_y, inside_y = size.back_y + COVER_THICKNESS, size.seat_y + size.clearance_mm
    plate = rectangle((1 - HALF_WIDTH, HALF_WIDTH - 1), (BOTTOM_Z + _TRAY_RIM + 1, TOP_Z - 2))
    for screw in COVER_SCREWS:
        plate -= disc(_FREE_RADIUS, screw)
    plug = grown(_bay(), -size.clearance_mm)
    maze_block = plug ^ rectangle((-HALF_WIDTH, HALF_WIDTH), (_BAY_FLOOR_Z, -23))
    solid = (
        along_y(plate, size.back_y, outside_y)
        + along_y(plug, size.back_y - 4, size.back_y + 1)
        + along_y(maze_block, inside_y, size.back_y)
    )
    lane_z = (-30.2, -25.8)
    lane = rectangle((10, 14.4), (lane_z[0], -22)) + rectangle((-14.4, 14.4), lane_z)
    way_out = along_y(rectangle((-14.4, -10), lane_z), size.seat_y, outside_y + 1)
    return solid - along_y(lane, size.seat_y, inside_y + 5) - way_out


def spring(size: Dimensions, bent: float = 0) -> Manifold:
    """A leaf that presses the tube into the V. A tube bends it by `SPRING_PRELOAD`."""
    wall_y, face_y = _slot_back_y(size), -size.tube_radius - 2
    root_z, top_z = SPRING_SCREW[1] - 6, SPRING_SCREW[1] + 6
    tip_y, nose_y = face_y - bent, -size.tube_radius + SPRING_PRELOAD - bent
    side = [
        *[(wall_y, top_z), (wall_y, root_z), (face_y - _SPRING_THICKNESS, root_z)],
        *[(tip_y - _SPRING_THICKNESS, -6), (tip_y, -6), (nose_y, -1), (nose_y, 1), (tip_y, 9)],
        *[(face_y, root_z), (face_y, top_z)],
    ]
    leaf = CrossSection([side]).extrude(_SPRING_WIDTH).translate((0, 0, -_SPRING_WIDTH / 2))
    # It is printed on its side, so the hole's roof points along x.
    pilot = teardrop(_PILOT_RADIUS, (0, 0)).rotate(-90).translate(SPRING_SCREW)
    return leaf.rotate((90, 0, 90)) - along_y(pilot, wall_y - 1, wall_y + 4.5)


def cap(size: Dimensions) -> Manifold:
    """Drops over the collar without touching the tube, so that it cannot move it."""
    radius = _collar_radius(size) + size.clearance_mm
    ceiling_z = FLOOR_Z + size.tube_length_mm + 10
    outside = along_z(disc(radius + WALL), TOP_Z, ceiling_z + WALL)
    return outside - along_z(disc(radius), TOP_Z - 1, ceiling_z)


def tray(size: Dimensions) -> Manifold:
    """The base. It keeps light out of the drain, and catches the milk from a broken tube."""
    socket = grown(_footprint(size), size.clearance_mm)
    basin_z = BOTTOM_Z - _TRAY_DEPTH
    flange = grown(_footprint(size), 16)
    for x in (-HALF_WIDTH - 10, HALF_WIDTH + 10):
        flange -= disc(2.25, (x, 0))
    solid = along_z(flange, basin_z - 3, basin_z)
    solid += along_z(grown(socket, WALL), basin_z - 1, BOTTOM_Z + _TRAY_RIM)
    hollows = [
        along_z(socket, BOTTOM_Z, TOP_Z),
        along_z(grown(_footprint(size), -3), basin_z, TOP_Z),
        along_y(teardrop(_FREE_RADIUS, TRAY_SCREW), size.front_y - 5, size.front_y),
    ]
    return solid - union(hollows)


def _footprint(size: Dimensions) -> CrossSection:
    square = rectangle((-HALF_WIDTH, HALF_WIDTH), (size.front_y, size.back_y))
    return grown(square, -1).offset(1, quality=16)


def _collar_radius(size: Dimensions) -> float:
    return size.tube_radius + 11


def _slot_back_y(size: Dimensions) -> float:
    return -size.tube_radius - 8


def _bore(size: Dimensions) -> CrossSection:
    """The hole for the tube, with a gap all round and room to slide back over the spring."""
    radius = size.tube_radius + 0.4
    return (disc(radius) + disc(radius, (0, -1))).hull()


def _well(size: Dimensions) -> Manifold:
    """Two short Vs and a flat floor fix the tube, and nothing else touches it.

    The Vs are on the sensor's side, where an error in the tube's diameter moves its near wall by
    a fifth of that error. Opposite, they would move it by more than the whole.
    """
    bore, radius = _bore(size), size.tube_radius
    vee = bore ^ rectangle((-2 * radius, radius), (-2 * radius, radius)).rotate(45)
    mouth_z = TOP_Z + _COLLAR_HEIGHT
    funnel = disc(_collar_radius(size) - 1.6)
    half_slot = _SPRING_WIDTH / 2 + size.clearance_mm
    slot = rectangle((-half_slot, half_slot), (_slot_back_y(size), -3))
    return union(
        [
            along_z(vee, FLOOR_Z, mouth_z),
            loft((vee, -18), (bore, -17), (bore, 29), (vee, 30)),
            loft((vee, 38), (bore, 39), (bore, mouth_z)),
            loft((bore, TOP_Z), (funnel, mouth_z), (funnel, mouth_z + 1)),
            along_z(slot, BOTTOM_Z - 1, mouth_z),  # for the spring, and on down as the drain
        ]
    )


def _chamber(size: Dimensions) -> Manifold:
    """Its floor slopes to the well, and its roof is steep enough to print."""
    across = (-_WINDOW_HALF, _WINDOW_HALF)
    plan = (disc(size.tube_radius + 2) + rectangle(across, (0, size.tube_radius + 1.2))).hull()
    inner = grown(_bore(size), -0.1)
    room = loft((inner, -13), (plan, -_WINDOW_HALF), (plan, _WINDOW_HALF), (inner, 17))
    room = room.trim_by_plane((0, -1, 0), -size.tube_radius - 0.4)
    return room + along_y(rectangle(across, across), size.tube_radius, size.seat_y)


def _bay() -> CrossSection:
    """Gabled, so that it needs no support."""
    half, eaves_z = triad.RIGHT + 1, triad.TOP + 1
    floor = [(-half, _BAY_FLOOR_Z), (half, _BAY_FLOOR_Z)]
    return CrossSection([[*floor, (half, eaves_z), (0, eaves_z + half), (-half, eaves_z)]])


def _screw_holes(size: Dimensions) -> Manifold:
    """All are blind but the spring's, which the spring's foot covers."""
    depth = SCREW_LENGTH + 0.5
    board_y, cover_y = size.board_y + triad.THICKNESS, size.back_y + COVER_THICKNESS
    pilots = [
        *[(hole, board_y - depth, board_y) for hole in triad.HOLES],
        *[(screw, cover_y - depth, cover_y) for screw in COVER_SCREWS],
        (TRAY_SCREW, size.front_y - 1, size.front_y + depth - WALL),
    ]
    holes = union(along_y(teardrop(_PILOT_RADIUS, at), near, far) for at, near, far in pilots)
    through = teardrop(_FREE_RADIUS, SPRING_SCREW)
    return holes + along_y(through, size.front_y - 1, _slot_back_y(size) + 1)
