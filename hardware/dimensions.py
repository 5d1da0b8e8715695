"""The holder's parameters, and the positions derived from them, in millimetres.

The z axis is the tube's, upwards, with zero level with the centre of the sensor. The board is on
the +y side and faces the tube.
"""

from dataclasses import dataclass

from hardware import triad
from milkspec_head.errors import MilkspecError

# Half way up 10 mL of milk, far from both the meniscus and the round bottom.
FLOOR_Z = -36.0
BOTTOM_Z, TOP_Z = -50.0, 48.0
HALF_WIDTH = 24.0

MASK_THICKNESS = 3.1  # just more than the Qwiic sockets
GLASS_SIZE = (30.0, 26.0, 1.0)
GLASS_RECESS_SIZE = (34.0, 26.6, 1.2)
SCREW_DIAMETER, SCREW_LENGTH = 3.0, 10.0

_LIMITS_MM = {
    # With a thinner tube the outer dies miss the milk. A thicker tube hits the board's screws.
    "tube_diameter_mm": (15, 18),
    "tube_length_mm": (110, 180),
    # The window and its frame need 3 mm.
    "stand_off_mm": (3, 10),
    "clearance_mm": (0.1, 0.5),
}


@dataclass(frozen=True)
class Dimensions:
    """The defaults are the revision that heads are enrolled with.

    Args:
        tube_diameter_mm: Outside the glass.
        tube_length_mm: Without a stopper, for which the cap leaves 10 mm.
        stand_off_mm: From the top of the dies to the nearest line of the tube.
        clearance_mm: On each side, between printed parts that slide together.
    """

    tube_diameter_mm: float = 16
    tube_length_mm: float = 125
    stand_off_mm: float = 3
    clearance_mm: float = 0.3

    def __post_init__(self) -> None:
        for name, (low, high) in _LIMITS_MM.items():
            if not low <= getattr(self, name) <= high:
                raise MilkspecError(f"Give --{name.replace('_', '-')} from {low} to {high}.")

    @property
    def has_standard_optics(self) -> bool:
        standard = (Dimensions.tube_diameter_mm, Dimensions.stand_off_mm)
        return (self.tube_diameter_mm, self.stand_off_mm) == standard

    @property
    def tube_radius(self) -> float:
        return self.tube_diameter_mm / 2

    @property
    def aperture_y(self) -> float:
        return self.tube_radius + self.stand_off_mm

    @property
    def board_y(self) -> float:
        """The board's component side."""
        return self.aperture_y + triad.DIE_HEIGHT

    @property
    def seat_y(self) -> float:
        """The face of the body that the mask is screwed against."""
        return self.board_y - MASK_THICKNESS

    @property
    def window_y(self) -> float:
        """The floor of the recess that the glass is bonded to."""
        return self.seat_y - GLASS_RECESS_SIZE[2]

    @property
    def front_y(self) -> float:
        return -self.tube_radius - 14

    @property
    def back_y(self) -> float:
        return self.board_y + 11
