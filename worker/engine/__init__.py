"""The engine: it takes a spec, a folder and `emit`, and needs no server. `retentia.train` is the short way in.

From the bottom up: `hardware` and `plugins`; `augment`, `modalities` and `sampling`, which make batches; the parts
(`networks`, `objectives`, `selectors`, `methods`); `learning`, which sees one task at a time; then `running` and
`analysis`, which have all of a run's data.
"""
