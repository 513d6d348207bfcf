import json
import os

_V = json.loads(os.environ.get("TUNE", "{}"))


def T(name, default):
    return _V.get(name, default)
