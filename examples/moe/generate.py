"""torchrun --nproc-per-node 2 examples/moe/generate.py [dwdp|ep|local] [MODEL]"""

import sys

from transformers import AutoTokenizer

import tokenyard.moe

strategy = sys.argv[1] if len(sys.argv) > 1 else "dwdp"
name = sys.argv[2] if len(sys.argv) > 2 else "ibm-granite/granite-3.1-1b-a400m-instruct"
model = tokenyard.moe.from_pretrained(name, strategy=strategy)
tokenizer = AutoTokenizer.from_pretrained(name)

rank = tokenyard.moe.stats(model).rank
prompts = ["The capital of France is", "Once upon a time,"]
inputs = tokenizer(prompts[rank % 2], return_tensors="pt")
text = tokenizer.decode(model.generate(**inputs, max_new_tokens=8 * (1 + rank), do_sample=False)[0])

stats = tokenyard.moe.stats(model)
print(f"rank {rank}, with {stats.share_bytes / 1e9:.1f} GB of experts: {text!r}\n", end="")
