"""Sequential MNIST as one would write it by hand, with nothing of Retentia: python plain_loop.py METHOD FILE.npz"""

import sys
import time

import numpy as np
import torch
from torch import nn
from torch.nn.functional import cross_entropy, mse_loss

MEMORY, BATCH = 200, 10
RATE_AND_REPLAY = {"finetune": (0.03, 0), "er": (0.01, 10), "derpp": (0.03, 128)}


def run(method: str, file: str) -> tuple[float, float]:
    """The seconds in training steps, and the last class-IL accuracy. The data is held as floats, with no loader."""
    data, rng, (rate, replay) = np.load(file), np.random.default_rng(0), RATE_AND_REPLAY[method]
    x, test_x = (torch.from_numpy(data[name]).flatten(1) / 255 for name in ("x_train", "x_test"))
    y, test_y = (torch.from_numpy(data[name]).long() for name in ("y_train", "y_test"))
    network = nn.Sequential(nn.Linear(784, 100), nn.ReLU(), nn.Linear(100, 100), nn.ReLU(), nn.Linear(100, 10))
    optimizer, seconds = torch.optim.SGD(network.parameters(), rate), 0.0
    stored, stored_logits, offered = torch.zeros(MEMORY, dtype=torch.long), torch.zeros(MEMORY, 10), 0

    def draw() -> torch.Tensor:
        return torch.from_numpy(rng.choice(min(offered, MEMORY), min(offered, replay), replace=False))

    for task in range(5):
        started = time.perf_counter()
        for new in torch.from_numpy(rng.permutation(np.flatnonzero(y // 2 == task))).split(BATCH):
            batch = torch.cat([new, stored[draw()]]) if method == "er" and offered else new
            loss = cross_entropy(logits := network(x[batch]), y[batch])
            if method == "derpp" and offered:
                slots, labelled = draw(), stored[draw()]
                loss = loss + 0.2 * mse_loss(network(x[stored[slots]]), stored_logits[slots])
                loss = loss + cross_entropy(network(x[labelled]), y[labelled])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            for row in range(len(new) if replay else 0):
                offered += 1
                if (slot := offered - 1 if offered <= MEMORY else rng.integers(offered)) < MEMORY:
                    stored[slot], stored_logits[slot] = new[row], logits[row].detach()
        seconds += time.perf_counter() - started
        with torch.no_grad():
            seen = test_y // 2 <= task
            accuracy = (network(test_x[seen])[:, : 2 * task + 2].argmax(1) == test_y[seen]).float().mean()
    return seconds, 100 * float(accuracy)


if __name__ == "__main__":
    print(*run(*sys.argv[1:]))
