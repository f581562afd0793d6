# Counts words. Compiled code would be no faster.
import collections
import json
import re

counts = collections.Counter()
for n in range(150000):
    line = json.dumps({"id": n, "text": f"Item {n % 97} of batch-{n % 13}"})
    for word in re.findall("[a-z]+", json.loads(line)["text"].lower()):
        counts[word] += 1
print(counts.most_common(3))
