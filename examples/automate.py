"""Launch a comparison, wait for it, and print the verdict: python automate.py URL [KEY=VALUE ...]"""

import sys

import httpx

api = httpx.Client(base_url=f"{sys.argv[1]}/api/v1", timeout=None)
options = dict(assignment.split("=", 1) for assignment in sys.argv[2:])
request = {"preset": "demo", "set": options, "grid": {"method.name": ["finetune", "edsr"]}, "seeds": [0, 1]}
experiment = api.post("/experiments", json=request).raise_for_status().json()["id"]
api.get(f"/experiments/{experiment}/events")  # The stream ends when every run has.
table = api.get(f"/experiments/{experiment}/table").json()
for row in table["rows"]:
    print(f"{row['label']}: {row['acc_mean']:.2f} ± {row['acc_std']:.2f}")
print(table["verdict"])
