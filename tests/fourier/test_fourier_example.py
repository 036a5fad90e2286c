"""examples/fourier/finetune.py"""

import json
import re
import runpy
import sys
from pathlib import Path

import pytest
from launchers import run

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "fourier" / "finetune.py"
read_rows = runpy.run_path(str(EXAMPLE))["read_rows"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        'text,label\r\n"café, au\r\nlait",1\r\n\r\ntea,2\r\n,\r\n',
        'Label; TEXT\n1;"café, au\nlait"\n2;tea',
        '{"text": "café, au\\nlait", "label": 1}\n\n{"text": "tea", "label": "2"}\n',
    ],
)
def test_files_as_people_save_them(tmp_path, text, encoding):
    (tmp_path / "rows").write_bytes(text.encode(encoding))
    assert read_rows(tmp_path / "rows", ["text", "label"]) == [
        ["café, au\nlait", "1"],
        ["tea", "2"],
    ]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "has 0 rows"),
        ("words\na\nb\n", "row 1 has no 'text'"),
        ("text,n\na,1\nb,c,2\n", "row 2 does not fit"),
        ('text\na\n"b\n', "row 2: unexpected end"),
        ('{"text": "a"}\n{"text"\n', "row 2: Expecting"),
    ],
)
def test_a_bad_row_is_named(tmp_path, text, complaint):
    (tmp_path / "rows").write_text(text)
    with pytest.raises(SystemExit, match=complaint):
        read_rows(tmp_path / "rows", ["text"])


def held_out(key, *words):
    output = run(sys.executable, EXAMPLE, *words)
    print(output)
    return map(float, re.search(rf"Held-out {key}: (\S+) before, (\S+) after", output).groups())


@pytest.mark.full
def test_an_encoder_learns_to_classify(data, tmp_path):
    rows = data / "text" / "banking77" / "test.csv"
    flags = ["--label", "category", "--steps", 100, "--out", tmp_path]
    before, after = held_out("accuracy", "sentence-transformers/all-MiniLM-L6-v2", rows, *flags)
    assert before < 0.1 < 0.4 < after
    assert len(json.loads((tmp_path / "labels.json").read_text())) == 77


@pytest.mark.full
def test_a_language_models_held_out_loss_falls(data, tmp_path):
    rows = data / "text" / "cad_nli" / "dev.tsv"
    flags = ["--text", "sentence2", "--steps", 30, "--batch-size", 8, "--out", tmp_path]
    before, after = held_out("loss", "HuggingFaceTB/SmolLM2-135M-Instruct", rows, *flags)
    assert after < before - 0.3
