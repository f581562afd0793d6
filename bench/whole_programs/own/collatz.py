# Which start has the longest Collatz chain?
best = 0
who = None
for start in range(1, 200000):
    n = start
    steps = 0
    while n != 1:
        if n % 2 == 0:
            n //= 2
        else:
            n = 3 * n + 1
        steps += 1
    if steps > best:
        best, who = steps, start
print(who, best)
