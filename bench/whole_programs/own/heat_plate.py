# Cooling of a plate with a hot spot.
import numpy as np

nx, ny = 200, 200
T = np.zeros((nx, ny))
T[80:120, 80:120] = 500
alpha = 0.2
history = []
for step in range(12000):
    Tn = T.copy()
    T[1:-1, 1:-1] = Tn[1:-1, 1:-1] + alpha * (
        Tn[2:, 1:-1] + Tn[:-2, 1:-1] + Tn[1:-1, 2:] + Tn[1:-1, :-2] - 4 * Tn[1:-1, 1:-1]
    )
    T[0, :] = T[1, :]
    if step % 100 == 0:
        history.append(T.max())
    if step % 3000 == 0:
        print(f"step {step}: peak {history[-1]:.4f}")
print("left", round(T.sum(), 3), len(history))
