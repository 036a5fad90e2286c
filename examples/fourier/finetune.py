"""Fine-tunes a model with a FourierMoE adapter, and evaluates it on rows that are held out.

The file is CSV, TSV or JSON lines. With --label the model learns to classify the text, and without
it to write such text:

  finetune.py sentence-transformers/all-MiniLM-L6-v2 intents.csv --label category --out adapter
  finetune.py HuggingFaceTB/SmolLM2-135M-Instruct notes.jsonl --out adapter

A classifier's labels are in the folder's labels.json: load its base with that many `num_labels`.
"""

import argparse
import codecs
import csv
import io
import json
import random
import sys
from pathlib import Path
from typing import Any, NoReturn

MOST_BYTES = 1 << 30


def fail(message: str, hint: str) -> NoReturn:
    sys.exit(f"error: {message}\nhint: {hint}")


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MOST_BYTES:
            fail(f"{path} is over 1 GiB", "give a sample of it")
        data = path.read_bytes()
        is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return data.decode("utf-16" if is_wide else "utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        fail(f"cannot read {path}: {error}", "give a file in UTF-8 or UTF-16")


def read_rows(path: Path, columns: list[str]) -> list[list[str]]:
    text = read_text(path).lstrip()
    lines = io.StringIO(text, newline=None)
    records: list[Any] = []
    if text.startswith(("[", "```")):
        fail(f"{path} is a JSON array or Markdown", "give CSV, or one JSON object on each line")
    try:
        if text.startswith("{"):
            records.extend(json.loads(line) for line in lines if line.strip())
        else:
            csv.field_size_limit(MOST_BYTES)
            delimiter = max(",\t;", key=text.partition("\n")[0].count)
            table = csv.DictReader(lines, delimiter=delimiter, strict=True)
            spelling = {column.casefold(): column for column in columns}
            names = (name.strip() for name in table.fieldnames or ())
            table.fieldnames = [spelling.get(name.casefold(), name) for name in names]
            records.extend(
                row for row in table if any(str(cell or "").strip() for cell in row.values())
            )
    except (csv.Error, RecursionError, ValueError) as error:
        fail(f"{path}, row {len(records) + 1}: {error}", "mend that row")
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict) or any(record.get(None, ())):
            fail(f"{path}, row {number} does not fit the columns", "quote a text that has commas")
        for column in columns:
            if not isinstance(record.get(column), str | int | float) or record[column] == "":
                fail(f"{path}, row {number} has no {column!r}", f"its columns are {list(record)}")
    if len(records) < 2:
        fail(f"{path} has {len(records)} rows", "give some to train on, and some to hold out")
    return [[str(record[column]).strip() for column in columns] for record in records]


def train(options: argparse.Namespace, rows: list[list[str]]) -> None:
    import transformers

    from tokenyard import fourier

    transformers.set_seed(options.seed)
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    except (OSError, ValueError) as error:
        fail(f"cannot load {options.model}: {error}".partition("\n")[0], "check its name")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    width = len(options.text)
    ending = "" if options.label else tokenizer.eos_token or ""
    examples = [
        tokenizer(
            *row[: width - 1],
            row[width - 1] + ending,
            truncation=True,
            max_length=options.max_length,
        )
        for row in rows
    ]
    if cut := sum(len(each["input_ids"]) == options.max_length for each in examples):
        print(f"note: {cut} texts reach --max-length, and end there", file=sys.stderr)
    if options.label:
        labels = {label: number for number, label in enumerate(sorted({row[-1] for row in rows}))}
        for example, row in zip(examples, rows, strict=True):
            example["labels"] = labels[row[-1]]
        load = transformers.AutoModelForSequenceClassification.from_pretrained
        model, loading = load(
            options.model,
            output_loading_info=True,
            num_labels=max(len(labels), 2),
            pad_token_id=tokenizer.pad_token_id,
            dtype="float32",
        )
        collator = transformers.DataCollatorWithPadding(tokenizer)
        # Such as a pooler that the checkpoint lacks: they start at random.
        fresh = sorted({key.rpartition(".")[0] for key in loading["missing_keys"]})
    else:
        config = transformers.AutoConfig.from_pretrained(options.model)
        if type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING:
            fail(f"{options.model} is an encoder, and cannot write", "give --label")
        model = transformers.AutoModelForCausalLM.from_pretrained(options.model, dtype="float32")
        fresh = []
        collator = transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False)
    task = "SEQ_CLS" if options.label else "CAUSAL_LM"
    model = fourier.get_fourier_model(
        model, fourier.FourierConfig(task_type=task, modules_to_save=fresh, seed=options.seed)
    )
    model.print_trainable_parameters()

    random.Random(options.seed).shuffle(examples)
    held_out = min(max(len(examples) // 10, 1), 500)
    arguments = transformers.TrainingArguments(
        options.out,
        max_steps=options.steps,
        learning_rate=options.learning_rate,
        per_device_train_batch_size=options.batch_size,
        per_device_eval_batch_size=options.batch_size,
        logging_steps=max(options.steps // 10, 1),
        save_strategy="no",
        dataloader_pin_memory=False,
        seed=options.seed,
    )

    def score(found: Any) -> dict[str, float]:
        return {"accuracy": (found.predictions.argmax(-1) == found.label_ids).mean()}

    parts = {"train_dataset": examples[held_out:], "eval_dataset": examples[:held_out]}
    trainer = transformers.Trainer(
        model, arguments, collator, compute_metrics=score if options.label else None, **parts
    )
    before = trainer.evaluate()
    trainer.train()
    model.save_pretrained(options.out)
    if options.label:
        (options.out / "labels.json").write_text(json.dumps(list(labels)))
    after = trainer.evaluate()
    for key in ("loss", "accuracy") if options.label else ("loss",):
        first, last = before[f"eval_{key}"], after[f"eval_{key}"]
        print(f"Held-out {key}: {first:.3f} before, {last:.3f} after")
    print(f"The adapter is in {options.out}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("model", help="a Hugging Face id or folder")
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--text", nargs="+", default=["text"], help="its column, or two for pairs")
    parser.add_argument("--label", help="the column to predict")
    for name, default in {
        "steps": 300,
        "batch-size": 16,
        "max-length": 128,
        "learning-rate": 3e-3,
        "seed": 0,
    }.items():
        parser.add_argument(f"--{name}", type=type(default), default=default, help=f"[{default}]")
    options = parser.parse_args()
    if len(options.text) > 2 or min(options.steps, options.batch_size, options.max_length) < 1:
        fail("there are over two text columns, or a size is below 1", "see --help")
    if (options.out / "config.json").exists():
        fail(f"{options.out} holds a model", "give the adapter a folder of its own")
    train(options, read_rows(options.data, [*options.text, *filter(None, [options.label])]))


if __name__ == "__main__":
    main()
