"""The same processors from Python, without a configuration. Run `make_data.py` first."""

from mmf_textcap import DistilBertTextProcessor, GloVeOCRProcessor

glove = GloVeOCRProcessor(vectors_file="example_data/vectors.txt", max_length=4)
words = glove({"tokens": ["olga", "unseen"]})
print(words["tokens"], tuple(words["text"].shape), int(words["length"]))

distilbert = DistilBertTextProcessor(model_name="distilbert/distilbert-base-uncased", max_length=8)
text = distilbert({"text": "A bottle of Olga beer"})
print(text["tokens"], text["input_ids"].tolist())
