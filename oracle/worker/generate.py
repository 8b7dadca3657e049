"""Generate with a shipped `run.py`, as its user would."""

import runpy

from oracle.frameworks import pretrained
from oracle.worker import messages


def generate(request: messages.Generate) -> messages.Generated:
    script, source = runpy.run_path(request.script), request.generation
    options = {"max_new_tokens": len(source.tokens), "ends": ()}
    tokens = script["generate"](script["load"](), **source.prompt, **options)[0].tolist()
    texts = pretrained.texts_of([source.tokens, tokens], request.model, request.trust)
    return messages.Generated(tokens, texts)
