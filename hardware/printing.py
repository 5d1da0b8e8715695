"""Each part as it lies on the printer's bed, and its STL file."""

import numpy as np
from manifold3d import Manifold
from numpy.typing import NDArray

from hardware import holder
from hardware.dimensions import Dimensions

STL_HEADER_BYTES = 84
STL_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("unused", "<u2")])


def on_the_bed(size: Dimensions) -> dict[str, Manifold]:
    turned = {
        "body": holder.body(size),
        "mask": holder.mask(size).rotate((90, 0, 0)),
        "cover": holder.cover(size).rotate((-90, 0, 0)),
        # The layers then run along the leaf, so bending does not split them.
        "spring": holder.spring(size).rotate((0, -90, 0)),
        "cap": holder.cap(size).rotate((180, 0, 0)),
        "tray": holder.tray(size),
    }
    return {name: part.translate((0, 0, -part.bounding_box()[2])) for name, part in turned.items()}


def facets(solid: Manifold) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The three corners of every triangle, and its unit normal."""
    # Corners closer than this would fall together in an STL's single precision.
    mesh = solid.simplify(1e-3).to_mesh64()
    corners = mesh.vert_properties[mesh.tri_verts]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    return corners, normals / np.linalg.norm(normals, axis=1, keepdims=True)


def stl(solid: Manifold) -> bytes:
    corners, normals = facets(solid)
    records = np.zeros(len(corners), STL_FACET)
    records["normal"], records["corners"] = normals, corners
    title = b"milkspec tube holder, in millimetres".ljust(STL_HEADER_BYTES - 4)
    return title + len(records).to_bytes(4, "little") + records.tobytes()
