"""Trains a small network on generated recordings of moving shapes, straight from their files."""

import tempfile
from pathlib import Path

import densefold as df
import numpy as np
import torch
from densefold.torch import Loader, SampleFolder
from torch import nn

random, root = np.random.default_rng(0), tempfile.TemporaryDirectory()
torch.manual_seed(0)
for i in range(600):  # Events come from the outline of a shape that drifts for 100 ms.
    name, corners = [("triangle", 3), ("square", 4), ("circle", 40)][i % 3]
    t, along = np.sort(random.integers(0, 100_000, 2000)), random.uniform(0, corners, 2000)
    start, end = np.exp(2j * np.pi * (np.floor(along) + np.array([[0], [1]])) / corners)
    outline = (start + (end - start) * (along % 1)) * random.uniform(7, 10)
    at = 16 + 16j + outline + 5 * np.exp(2j * np.pi * random.random()) * (t / 50_000 - 1)
    path = Path(root.name, "train" if i < 450 else "test", name, f"{i}.npz")
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(path, t=t, x=at.real.astype(int), y=at.imag.astype(int), p=outline.real > 0)

frames = df.Representation(df.frames, bins=4, sensor=(32, 32), dtype="float32")
steps = df.Augment().drop(0, 0.3).jitter_time(500).noise(0, 200).flip_up_down().shift(3).zoom(0.3)
train, test = (SampleFolder(Path(root.name, part), time_unit="us") for part in ("train", "test"))
loader = Loader(train, frames, augment=steps, batch_size=32, shuffle=True, num_workers=1)

layers = [nn.Flatten(1, 2), nn.Conv2d(8, 16, 5, 2), nn.ReLU(), nn.Conv2d(16, 32, 5), nn.ReLU()]
model = nn.Sequential(*layers, nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(32, 3))
optimizer = torch.optim.Adam(model.parameters(), 3e-3)
for _ in range(6):
    for x, y in loader:  # x is (32, 4, 2, 32, 32), and differs in every epoch.
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x), y).backward()
        optimizer.step()

right = sum(int((model(x).argmax(1) == y).sum()) for x, y in Loader(test, frames, batch_size=50))
print(f"accuracy {right / len(test):.0%}, where chance is 33%")
