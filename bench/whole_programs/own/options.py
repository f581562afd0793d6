# An Asian option, path by path.
import math
import random

random.seed(7)
S0, K, r, sigma, days = 100, 105, 0.03, 0.25, 120
dt = 1 / 252
payoffs = []
for _ in range(25000):
    S = S0
    total = 0
    for _ in range(days):
        u = random.random() + random.random() + random.random() - 1.5
        S *= math.exp((r - sigma * sigma / 2) * dt + sigma * math.sqrt(dt) * 2 * u)
        total += S
    payoffs.append(max(total / days - K, 0))
price = math.exp(-r * days * dt) * sum(payoffs) / len(payoffs)
print(f"price {price:.5f}, worthless {payoffs.count(0)}")
