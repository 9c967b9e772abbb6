"""Launch a comparison, wait for it, and print the verdict: python automate.py URL [KEY=VALUE ...]"""

import sys

import retentia

client = retentia.Client(sys.argv[1])
options = dict(assignment.split("=", 1) for assignment in sys.argv[2:])
experiment = client.launch("demo", options, grid={"method.name": ["finetune", "edsr"]}, seeds=[0, 1])
client.wait(experiment)
table = client.table(experiment)
for row in table["rows"]:
    print(f"{row['label']}: {row['acc_mean']:.2f} ± {row['acc_std']:.2f}")
print(table["verdict"])
