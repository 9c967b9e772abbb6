"""The engine: it takes a spec, a folder and `emit`, and needs no server.

from retentia.shared.spec import resolve
from retentia.worker.engine.trainer import train

result = train(resolve("demo", {"method.name": "edsr"}), Path("out"))
"""
