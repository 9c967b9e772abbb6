"""Tiny models of the published architectures, and a hub on loopback that serves them."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import torch
from torch import nn

import retentia

_TRANSFORMER = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "patch_size": 4, "image_size": 8}
MEAN, STD = [0.3, 0.5, 0.7], [0.2, 0.3, 0.4]


def save_model(folder, kind="dinov2", seed=0, size=8, **saving):
    """As it would be published, with a classifier where the real one has one. Returns the model."""
    import transformers as tf

    torch.manual_seed(seed)
    spread = {"initializer_range": 0.3}  # Or every image would have much the same features.
    model = {
        "dinov2": lambda: tf.Dinov2Model(tf.Dinov2Config(**_TRANSFORMER, **spread)),
        "vit": lambda: tf.ViTForImageClassification(tf.ViTConfig(**_TRANSFORMER, **spread, intermediate_size=32)),
        "resnet": lambda: tf.ResNetForImageClassification(
            tf.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], layer_type="basic")
        ),
    }[kind]()
    model.save_pretrained(folder, **saving)
    preprocessor = {"image_mean": MEAN, "image_std": STD, "size": {"height": size, "width": size}}
    (folder / "preprocessor_config.json").write_text(json.dumps(preprocessor))
    return model.eval()


def define_tiny_vit():
    """Registers a stand-in for a pretrained ViT that needs no library, and returns its name. Use with `registry`."""

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm, self.mix = nn.LayerNorm(8), nn.Linear(8, 24)

        def forward(self, tokens):
            queries, keys, values = self.mix(self.norm(tokens)).chunk(3, dim=2)
            return tokens + (queries @ keys.mT).softmax(dim=2) @ values

    class Network(nn.Module):
        def __init__(self):
            super().__init__()
            self.patches, self.first = nn.Conv2d(3, 8, 4, 4), nn.Parameter(torch.randn(1, 1, 8))
            self.layers, self.norm = nn.Sequential(Block(), Block()), nn.LayerNorm(8)

        def forward(self, images):
            tokens = torch.cat([self.first.expand(len(images), 1, 8), self.patches(images).flatten(2).mT], dim=1)
            return self.norm(self.layers(tokens))[:, 0]

    class TinyViT(retentia.Backbone, name="tiny-vit"):
        is_pretrained = True

        @classmethod
        def build(cls, options, model, data):
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(0)
                return Network()

    return TinyViT.name


def put_in_hub_cache(cache, repository, **options):
    """As if it had been downloaded."""
    root, commit = cache / f"models--{repository.replace('/', '--')}", "0" * 40
    save_model(root / "snapshots" / commit, **options)
    (root / "refs").mkdir()
    (root / "refs" / "main").write_text(commit)


@contextmanager
def hub(root):
    """Serves root/OWNER/NAME/FILE. Gives its address, and the list of the files that have been fetched."""
    fetched = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            owner, name, *_, file = self.path.partition("?")[0].split("/")[1:]
            content = path.read_bytes() if (path := root / owner / name / file).is_file() else b""
            self.send_response(200 if content else 404)
            self.send_header("X-Repo-Commit", "1" * 40)
            self.send_header("X-Error-Code", "EntryNotFound" if path.parent.is_dir() else "RepoNotFound")
            self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return file, content

        def do_GET(self):
            file, content = self.do_HEAD()
            fetched.append(file)
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", fetched
        server.shutdown()
