"""The frame and grid that every face is resampled on.

The nose tip is near the origin, x runs across the face, y up and z forwards, in millimetres.
"""

import numpy as np

STEP_MM = 3.0
XS = np.arange(-63, 64, STEP_MM, dtype=np.float32)
YS = np.arange(-84, 88, STEP_MM, dtype=np.float32)
X, Y = np.meshgrid(XS, YS)
SHAPE = X.shape

# From the chin to the middle of the forehead, without ears, hair or neck.
CENTRAL = np.abs(X / 57) ** 2.5 + np.abs((Y - 3) / 78) ** 2.5 <= 1
