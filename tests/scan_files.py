"""Writers of the scan formats that no library writes."""

import struct

import numpy as np


def as_abs(planes, valid):
    lines = [f"{valid.shape[0]} rows", f"{valid.shape[1]} columns", "pixels (flag X Y Z):"]
    lines += [" ".join(map(str, p.ravel())) for p in (valid * 1, *np.where(valid, planes, -999999))]
    return ("\r\n".join(lines) + " \r\n").encode()


def as_bnt(planes, valid):
    values = np.vstack([np.where(valid, planes, -1e9), planes[:2]]).astype("<f8")
    header = struct.pack("<HHdH5sI", *valid.shape, -1e9, 5, b"a.png", values.size)
    return header + values.tobytes()


def as_wrl(points, before="", after=""):
    listed = ", # a } comment\n".join(" ".join(map(str, point)) for point in points.tolist())
    return f"""#VRML V2.0 utf8
    WorldInfo {{ title "a {{ # \\" point [ 9 9 9 ]" }}
    PROTO Unused [ field SFVec3f size 1 1 1 ] {{ Box {{ size IS size }} }}
    Transform {{ {before} children [ DEF face Shape {{
      appearance Appearance {{ textureTransform TextureTransform {{ scale 2 2 }} }}
      geometry IndexedFaceSet {{ ccw TRUE
        texCoord TextureCoordinate {{ point [ 0 1, 1 0, 1 1 ] }}
        coord DEF c Coordinate{{point[{listed}]}}
        color Color {{ color [ 1 0 0 ] }} normal Normal {{ vector [ 0 0 1 ] }}
        coordIndex [ 0, 1, 2, -1 ] }} }} ] {after} }}
    """.encode()


ONES = np.ones((3, 2, 2)), np.ones((2, 2), bool)
SAMPLES = {"s.abs": as_abs(*ONES), "s.bnt": as_bnt(*ONES), "s.wrl": as_wrl(np.ones((4, 3)))}
