# All that it takes is the cost of starting.
print("hello")
