"""The reference for peer_test.go.

`peer.py train DIR` trains a small tokenizer of each kind on DIR/texts.json, and saves it in DIR.
`peer.py answer DIR FILE...` prints what `tokenizers` makes of those texts with each file.
"""

import json
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, processors, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

SPECIAL = ["<unk>", "<s>", "</s>"]
BYTES = [f"<0x{b:02X}>" for b in range(256)]
LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def charsmap(table: dict[str, str]) -> bytes:
    """SentencePiece's double-array trie, laid out wastefully: a block of 256 units for each node."""
    units, strings, blocks = [256 << 10] + [0] * 511, b"", {b"": 256}
    for key, value in table.items():
        raw = key.encode()
        for n in range(1, len(raw) + 1):
            at = blocks[raw[: n - 1]] ^ raw[n - 1]
            if raw[:n] not in blocks:
                blocks[raw[:n]] = len(units)
                units[at] = (at ^ len(units)) << 10 | raw[n - 1]
                units += [0] * 256
        units[at] |= 1 << 8
        units[blocks[raw]] = 1 << 31 | len(strings)
        strings += value.encode() + b"\0"
    return struct.pack(f"<{len(units) + 1}I", 4 * len(units), *units) + strings


def recipes() -> Iterator[tuple[str, Any, Any, Any, Any, Any]]:
    """Name, model, normalizer, pre-tokenizer, post-processor and decoder."""
    template = processors.TemplateProcessing(
        single="<s> $A", pair="<s> $A </s> $B:1 </s>:1", special_tokens=[("<s>", 1), ("</s>", 2)]
    )
    bert, roberta = (p(("</s>", 2), ("<s>", 1)) for p in (processors.BertProcessing, processors.RobertaProcessing))
    unbyte = decoders.ByteLevel()
    llama = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    )

    def fallback() -> Any:
        return models.BPE(unk_token="<unk>", byte_fallback=True, fuse_unk=True)

    yield "gpt2", models.BPE(), None, pre.ByteLevel(add_prefix_space=False), processors.ByteLevel(), unbyte
    yield "roberta", models.BPE(), None, pre.ByteLevel(add_prefix_space=True), roberta, unbyte
    split = pre.Sequence([pre.Split(Regex(LLAMA3), "isolated"), pre.ByteLevel(add_prefix_space=False, use_regex=False)])
    both = processors.Sequence([processors.ByteLevel(), template])
    yield "llama3", models.BPE(ignore_merges=True), norm.NFC(), split, both, unbyte
    yield "llama2", fallback(), norm.Sequence([norm.Prepend("▁"), norm.Replace(" ", "▁")]), None, template, llama
    yield "mistral", fallback(), None, pre.Metaspace(prepend_scheme="first", split=False), template, llama
    yield "stripped", fallback(), norm.Strip(), pre.Metaspace(prepend_scheme="first"), None, decoders.Metaspace()
    plain = norm.Sequence([norm.NFKD(), norm.StripAccents(), norm.Lowercase()])
    yield "suffix", models.BPE(unk_token="<unk>"), plain, pre.Whitespace(), None, decoders.BPEDecoder()
    for name, cased in ("uncased", False), ("cased", True):
        clean = norm.BertNormalizer(lowercase=not cased)
        yield name, models.WordPiece(unk_token="<unk>"), clean, pre.BertPreTokenizer(), bert, decoders.WordPiece()
    table = norm.Precompiled(charsmap({"ﬁ": "fi", "\t": " ", "e\u0301": "é", "\u200b": "", "Ａ": "A", "\r": " "}))
    t5 = norm.Sequence([table, norm.Replace(Regex(" {2,}"), " ")])
    yield "t5", models.Unigram(), t5, pre.Metaspace(), template, decoders.Metaspace()
    nmt = norm.Sequence([norm.Nmt(), norm.NFKC()])
    yield "unigram-bytes", models.Unigram(), nmt, pre.Metaspace(prepend_scheme="never"), None, llama
    digits = pre.Sequence([pre.WhitespaceSplit(), pre.Digits(), pre.Punctuation(), pre.CharDelimiterSplit("x")])
    yield "words", models.WordLevel(unk_token="<unk>"), norm.NFD(), digits, None, None
    for behavior in "removed", "isolated", "contiguous", "merged_with_previous", "merged_with_next":
        for invert in False, True:
            cut = pre.Sequence([pre.Split(Regex(r"\s|ee|^T"), behavior, invert), pre.Digits(True)])
            yield f"{behavior}-{invert}", models.BPE(unk_token="<unk>"), None, cut, None, None


def train(folder: Path, texts: list[str]) -> None:
    lines = [line for text in texts[:2] for line in text[:6000].splitlines()]  # the other texts have unknown letters
    for name, model, normalizer, splitter, processor, decoder in recipes():
        t = Tokenizer(model)
        t.normalizer, t.pre_tokenizer, t.post_processor, t.decoder = normalizer, splitter, processor, decoder
        settings: dict[str, Any] = {"vocab_size": 600, "special_tokens": SPECIAL, "show_progress": False}
        if isinstance(decoder, decoders.ByteLevel):
            settings["initial_alphabet"] = pre.ByteLevel.alphabet()
        if name == "suffix":
            settings |= {"end_of_word_suffix": "</w>", "continuing_subword_prefix": "@@"}
        if isinstance(model, models.Unigram):
            settings["unk_token"] = "<unk>"
        trainer = getattr(trainers, type(model).__name__.replace("BPE", "Bpe") + "Trainer")
        t.train_from_iterator(lines, trainer(**settings))
        file = json.loads(t.to_str())
        if name == "unigram-bytes":
            file["model"]["byte_fallback"] = True
            file["model"]["vocab"] += [[b, 0.0] for b in BYTES]
        elif file["model"].get("byte_fallback"):
            file["model"]["vocab"] |= {b: len(file["model"]["vocab"]) + i for i, b in enumerate(BYTES)}
        t = Tokenizer.from_str(json.dumps(file))
        t.add_special_tokens([AddedToken("<mask>", lstrip=True), AddedToken("<end>", rstrip=True), "<end>>"])
        t.add_tokens([AddedToken("Rome", single_word=True), AddedToken("Café au", normalized=True)])
        t.save(str(folder / f"{name}.tokenizer.json"))


def answer(path: str, texts: list[str]) -> dict[str, Any]:
    t = Tokenizer.from_file(path)
    t.no_truncation()
    t.no_padding()
    ids = [t.encode(text).ids for text in texts]
    pair = t.encode(texts[-1], texts[-2])
    return {
        "ids": ids,
        "texts": [t.decode(i) for i in ids],
        "all": [t.decode(i, skip_special_tokens=False) for i in ids],
        "backward": [t.decode(i[:200][::-1]) for i in ids],
        "pair": pair.ids,
        "types": pair.type_ids,
        "size": t.get_vocab_size(),
    }


def main(step: str, folder: str, *files: str) -> None:
    texts = json.loads(Path(folder, "texts.json").read_text(encoding="utf-8"))
    if step == "train":
        train(Path(folder), texts)
    else:
        json.dump({path: answer(path, texts) for path in files}, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
