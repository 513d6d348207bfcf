"""Writers of the scan formats that no library writes."""

import json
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


def as_glb(binary, accessor, views=({},), nodes=({"mesh": 0},), **primitive):
    """One mesh. A view is the whole of `binary` unless it says otherwise."""
    asset = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": nodes,
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, **primitive}] * 2}],
        "accessors": [{"type": "VEC3", "componentType": 5126, **accessor}],
        "bufferViews": [{"buffer": 0, "byteLength": len(binary), **view} for view in views],
        "buffers": [{"byteLength": len(binary)}],
    }
    chunks = b""
    for kind, data, pad in (b"JSON", json.dumps(asset).encode(), b" "), (b"BIN\0", binary, b"\0"):
        data += pad * (-len(data) % 4)
        chunks += struct.pack("<I4s", len(data), kind) + data
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


def as_draco_glb(compressed, attribute=0, **accessor):
    draco = {"bufferView": 0, "attributes": {"POSITION": attribute}}
    return as_glb(compressed, accessor, extensions={"KHR_draco_mesh_compression": draco})


def as_ply(encoding, elements):
    """Each element's properties and rows. Scalars are floats, and lists are of shorts."""
    header, values, codes = f"ply\nformat {encoding} 1.0\n", [], ""
    for name, (properties, rows) in elements.items():
        header += f"element {name} {len(rows)}\n"
        for word in properties:
            header += f"property {'list uchar short' if word.endswith('s') else 'float'} {word}\n"
        for value in (value for row in rows for value in row):
            values += [len(value), *value] if isinstance(value, list) else [value]
            codes += "B" + "h" * len(value) if isinstance(value, list) else "f"
    if encoding == "ascii":  # The lines break with no regard for the rows.
        body = "".join(
            f"{v}{chr(10) if i % 7 == 1 else ' '}" for i, v in enumerate(values)
        ).encode()
    else:
        body = struct.pack((">" if "big" in encoding else "<") + codes, *values)
    return f"{header}end_header\n".encode() + body


VRML1 = b"""#VRML V1.0 ascii
Separator { renderCulling AUTO
  Group { Transform { translation 10 0 0 scaleFactor 2 2 2 } }
  DEF points Coordinate3 { point [ 1 0 0, 0 1 0 ] }
  Separator { Rotation { rotation 0 0 1 3.14159265359 } Coordinate3 { point 0 1 1 } PointSet { } }
  ShapeHints { vertexOrdering COUNTERCLOCKWISE } Texture2 { filename "a.rgb" }
  IndexedFaceSet { coordIndex [ 0, 1, 0, -1 ] } IndexedFaceSet { coordIndex [ 1, 0, 1, -1 ] }
  TransformSeparator { Scale { scaleFactor 9 9 9 } Coordinate3 { point [ 7 7 7, 0 0 3 ] } }
  Switch { whichChild 1 Translation { translation 9 9 9 } PointSet { startIndex 1 } }
  Switch { Scale { scaleFactor 9 9 9 } }
  MatrixTransform { matrix 1 0 0 0 0 1 0 0 0 0 1 0 0 0 5 1 }
  USE points PointSet { numPoints 1 }
}"""
PROTOTYPES = b"""#VRML V2.0 utf8
EXTERNPROTO Far [ field SFVec3f size ] [ "far.wrl#Far" ]
PROTO Cloud [ field MFVec3f at [ 1 1 1, 2 2 2 ] eventIn SFBool on field SFVec3f by 0 0 1 ] {
  Transform { translation IS by
    children Shape { geometry PointSet { coord Coordinate { point IS at } } } }
  Shape { geometry PointSet { coord Coordinate { point 9 9 9 } } }
}
PROTO Doubled [ exposedField MFNode parts [ ] field SFVec3f shift 0 0 0 ] {
  Transform { scale 2 2 2 children [ Group { children IS parts } Cloud { at 0 0 0 by IS shift } ] }
}
Cloud { }
Doubled { shift 5 0 0 parts [ Cloud { at [ 0 3 0 ] } ] }
"""
ONES = np.ones((3, 2, 2)), np.ones((2, 2), bool)
SAMPLES = {"s.abs": as_abs(*ONES), "s.bnt": as_bnt(*ONES), "s.wrl": as_wrl(np.ones((4, 3)))}
