"""The metrics' names, and their headings in tables. Importing them does not load NumPy."""

ACCURACY = {
    "bleu1": "BLEU-1",
    "bleu2": "BLEU-2",
    "bleu3": "BLEU-3",
    "bleu4": "BLEU-4",
    "rouge_l": "ROUGE-L",
    "cider": "CIDEr",
}
JAVA = {"meteor": "METEOR", "spice": "SPICE"}
DIVERSITY = {"div1": "Div-1", "div2": "Div-2", "self_cider": "SelfCIDEr", "cover_ratio": "Cover"}
TITLES = ACCURACY | JAVA | DIVERSITY
JAVA_SECONDS = 900.0
