import json
import random
import sys

print(json.dumps({"y": float(sys.argv[1]) + random.Random(int(sys.argv[2])).random()}))
