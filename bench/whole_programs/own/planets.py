# The outer planets, with classes and plain floats.
from math import pi, sqrt


class Body:
    def __init__(self, name, mass, r):
        self.name = name
        self.m = mass * 4 * pi * pi
        self.x, self.y = float(r), 0.0
        self.vx, self.vy = 0.0, 2 * pi / sqrt(r) if r else 0.0

    def pull(self, other, dt):
        dx = other.x - self.x
        dy = other.y - self.y
        d = sqrt(dx * dx + dy * dy)
        self.vx += other.m * dx / (d * d * d) * dt
        self.vy += other.m * dy / (d * d * d) * dt


def main():
    bodies = [
        Body("sun", 1, 0),
        Body("jupiter", 1e-3, 5.2),
        Body("saturn", 3e-4, 9.5),
        Body("uranus", 4e-5, 19.2),
    ]
    dt = 0.002
    for _ in range(250000):
        for a in bodies:
            for b in bodies:
                if a is not b:
                    a.pull(b, dt)
        for a in bodies:
            a.x += a.vx * dt
            a.y += a.vy * dt
    for a in bodies:
        print(a.name.ljust(8), round(a.x, 6), round(a.y, 6))


if __name__ == "__main__":
    main()
