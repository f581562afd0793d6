# needs: sgp4
import numpy as np
from sgp4.model import WGS72, Satrec


def main():
    sat = Satrec()
    sat.sgp4init(WGS72, "i", 1, 25000.0, 3e-5, 0.0, 0.0, 0.001, 1.0, 0.9, 0.5, 0.0675, 2.0)
    heights = []
    for minute in np.arange(0, 18000, 0.1).tolist():
        _, r, _ = sat.sgp4_tsince(minute)
        heights.append((r[0] ** 2 + r[1] ** 2 + r[2] ** 2) ** 0.5)
    return round(float(np.mean(heights)), 7)


print(main())
