"""One fine-tuning run of MiniLM on the text tasks, alike for every method."""

import csv
import json
import random
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from typing import Any

import peft
import torch
import transformers
from _harness import DATA

from tokenyard import fourier

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
TASKS = ("banking77", "clinc150", "cad_nli")
TARGETS = ["query", "value"]
BATCH, LONGEST = 32, 64  # Texts, and tokens of each.
HEAD_RATES = {"banking77": 1e-2, "clinc150": 1e-2, "cad_nli": 2e-3}
PAIRED = "cad_nli"
QUICK = {
    "hidden_dropout_prob": 0,
    "attention_probs_dropout_prob": 0,
    "attn_implementation": "eager",
}
LAYER_BUDGET = 8 * (384 + 384) // 4

# Each has the rate that its search starts from.
METHODS: dict[str, tuple[Any, float]] = {
    "lora": (peft.LoraConfig(r=8, lora_alpha=16, target_modules=TARGETS), 1e-3),
    "fourierft": (
        peft.FourierFTConfig(n_frequency=LAYER_BUDGET, init_weights=True, target_modules=TARGETS),
        3e-2,
    ),
    "ours": (fourier.FourierConfig(), 2e-3),
}
ABLATIONS = {
    "no router": fourier.FourierConfig(router_bands=0),
    "no bands": fourier.FourierConfig(banded=False),
    "real only": fourier.FourierConfig(complex_coefficients=False),
}

Example = tuple[tuple[str, ...], str]


@dataclass(frozen=True)
class Task:
    splits: dict[str, list[Example]]
    labels: list[str]


@cache
def load_task(name: str) -> Task:
    """Rates are chosen on `dev`, and results are from `test`."""
    folder = DATA / "text" / name

    def rows(file: str, **dialect: Any) -> list[Example]:
        with (folder / file).open(newline="") as lines:
            return [(tuple(row[:-1]), row[-1]) for row in csv.reader(lines, **dialect)][1:]

    if name == "banking77":
        train = rows("train.csv")
        random.Random(0).shuffle(train)
        splits = {"train": train[1000:], "dev": train[:1000], "test": rows("test.csv")}
    elif name == "clinc150":
        data = json.loads((folder / "data_full.json").read_text())
        keys = {"train": "train", "dev": "val", "test": "test"}
        splits = {
            split: [((text,), label) for text, label in data[key]] for split, key in keys.items()
        }
        splits["dev"] = splits["dev"][::3]
    else:
        splits = {split: rows(f"{split}.tsv", delimiter="\t") for split in ("train", "dev", "test")}
    return Task(splits, sorted({label for _, label in splits["train"]}))


def adapt(model: Any, config: Any) -> Any:
    if isinstance(config, fourier.FourierConfig):
        return fourier.get_fourier_model(model, config)
    return peft.get_peft_model(model, config)


class Run:
    """A head for each task, on the mean of the tokens. Several tasks take turns.

    A `quick` one has no dropout, and multiplies in bfloat16 if the processor can.
    """

    def __init__(
        self, method: str, tasks: tuple[str, ...], rate: float, steps: int, seed: int, quick: bool
    ) -> None:
        torch.manual_seed(seed)
        self.tasks = {name: load_task(name) for name in tasks}
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(ENCODER)
        options = QUICK if quick else {}
        encoder = transformers.AutoModel.from_pretrained(
            ENCODER, add_pooling_layer=False, **options
        )
        self.is_narrow = quick and torch.cpu._is_avx512_bf16_supported()
        width = encoder.config.hidden_size
        self.heads = torch.nn.ModuleDict(
            {
                name: torch.nn.Linear(width * (4 if name == PAIRED else 1), len(task.labels))
                for name, task in self.tasks.items()
            }
        )
        config = ABLATIONS[method] if method in ABLATIONS else METHODS[method][0]
        field = "seed" if isinstance(config, fourier.FourierConfig) else "random_loc_seed"
        self.model = adapt(
            encoder, replace(config, **{field: seed} if hasattr(config, field) else {})
        )
        trained = [each for each in self.model.parameters() if each.requires_grad]
        self.parameters = sum(each.numel() for each in trained)
        groups = [
            {"params": trained, "lr": rate},
            *(
                {"params": head.parameters(), "lr": HEAD_RATES[name]}
                for name, head in self.heads.items()
            ),
        ]
        self.optimizer = torch.optim.Adam(groups)
        self.schedule = transformers.get_linear_schedule_with_warmup(
            self.optimizer, steps // 10, steps
        )
        self.batches = self._draw_batches(random.Random(seed))

    def step(self) -> float:
        """Returns the seconds that it took."""
        name, examples = next(self.batches)
        inputs, labels = self._encode(name, examples)
        self.model.train()
        start = time.perf_counter()
        loss = torch.nn.functional.cross_entropy(self._logits(name, inputs), labels)
        balance = getattr(self.model, "balance_loss", None)
        (loss if balance is None else loss + balance).backward()
        torch.nn.utils.clip_grad_norm_(self.optimizer.param_groups[0]["params"], 1)
        self.optimizer.step()
        self.schedule.step()
        self.optimizer.zero_grad()
        return time.perf_counter() - start

    def score(self, name: str, split: str) -> dict[str, float]:
        examples = sorted(self.tasks[name].splits[split], key=length_of)
        self.model.eval()
        right, loss = 0, 0.0
        for first in range(0, len(examples), 128):
            inputs, labels = self._encode(name, examples[first : first + 128])
            with torch.no_grad():
                logits = self._logits(name, inputs)
            right += int((logits.argmax(1) == labels).sum())
            loss += float(torch.nn.functional.cross_entropy(logits, labels, reduction="sum"))
        return {"accuracy": 100 * right / len(examples), "loss": loss / len(examples)}

    def _draw_batches(self, chance: random.Random) -> Iterator[tuple[str, list[Example]]]:
        def epochs(examples: list[Example]) -> Iterator[list[Example]]:
            size = BATCH // len(examples[0][0])
            while True:
                # Of about one length within a batch, since padding is most of a random one.
                order = chance.sample(examples, len(examples))
                pools = (
                    sorted(order[i : i + 8 * size], key=length_of)
                    for i in range(0, len(order), 8 * size)
                )
                batches = [pool[i : i + size] for pool in pools for i in range(0, len(pool), size)]
                yield from chance.sample(batches, len(batches))

        streams = {name: epochs(task.splits["train"]) for name, task in self.tasks.items()}
        while True:
            yield from ((name, next(stream)) for name, stream in streams.items())

    def _encode(self, name: str, examples: list[Example]) -> tuple[Any, Any]:
        columns = zip(*(texts for texts, _ in examples), strict=True)
        inputs = self.tokenizer(
            list(chain(*columns)),
            padding=True,
            truncation=True,
            max_length=LONGEST,
            return_tensors="pt",
        )
        return inputs, torch.tensor([self.tasks[name].labels.index(label) for _, label in examples])

    def _logits(self, name: str, inputs: Any) -> Any:
        mask = inputs["attention_mask"][..., None]
        with torch.autocast("cpu", enabled=self.is_narrow):
            tokens = self.model(**inputs).last_hidden_state
        features = (tokens * mask).sum(1) / mask.sum(1)
        if name == PAIRED:
            # As in Sentence-BERT. Given a pair as one text, this encoder stays at chance for long.
            first, second = features.chunk(2)
            features = torch.cat([first, second, (first - second).abs(), first * second], 1)
        return self.heads[name](features)


def length_of(example: Example) -> int:
    return max(map(len, example[0]))
